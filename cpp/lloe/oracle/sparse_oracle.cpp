#include <unordered_map>

#include "lloe/oracle/metric.h"

namespace lloe {
namespace {

// An inverted index: for each column, the targets that have it and their values.
struct SparseTargets : Targets {
  using Targets::Targets;
  std::unordered_map<Item, std::vector<std::pair<Item, double>>> postings;
  std::vector<double> norms;
};

template <Metric M>
class SparseOracle final : public BuiltInOracle {
 public:
  SparseOracle(const SparseRows& head, const SparseRows& tail)
      : BuiltInOracle(head.rows() + tail.rows()), head_(head), tail_(tail) {}

  void look(Item viewpoint, std::span<Sighting> sightings) const override {
    const Row from = row(viewpoint);
    for (Sighting& sighting : sightings) record(sighting, distance(from, row(sighting.item)));
  }

 protected:
  [[nodiscard]] std::unique_ptr<Targets> prepare(Items items, bool are_viewpoints) const override {
    auto targets = std::make_unique<SparseTargets>(items, are_viewpoints);
    for (Item t = 0; t < std::ssize(items); ++t) {
      const Row own = row(items[t]);
      for (Index j = 0; j < own.size; ++j)
        targets->postings[own.columns[j]].emplace_back(t, own.values[j]);
      targets->norms.push_back(norm(own));
      targets->slack[t] = kRounding * targets->norms[t];
    }
    return targets;
  }

  // Only the columns that two rows share add anything to their norms.
  void estimate(const Targets& given, Items items, Estimates& out) const override {
    const auto& targets = dynamic_cast<const SparseTargets&>(given);
    const Eigen::Map<const Eigen::ArrayXd> norms(targets.norms.data(), std::ssize(targets.norms));
    for (Index i = 0; i < std::ssize(items); ++i) {
      Eigen::Map<Eigen::ArrayXd> sums(out.row(i), norms.size());
      sums.setZero();
      const Row own = row(items[i]);
      for (Index j = 0; j < own.size; ++j) {
        const auto found = targets.postings.find(own.columns[j]);
        if (found == targets.postings.end()) continue;
        const double a = own.values[j];
        for (const auto& [t, b] : found->second) {
          sums[t] +=
              M == Metric::kManhattan ? (std::abs(a) + std::abs(b) - std::abs(a - b)) / 2 : a * b;
        }
      }
      const double size = norm(own);
      out.slack[i] = kRounding * size;
      if constexpr (M == Metric::kCosine) {
        sums = -sums / (norms * size);
      } else {
        sums = norms + size - 2 * sums;
      }
    }
  }

 private:
  // A cosine is summed just as `distance` sums it.
  static constexpr double kRounding = M == Metric::kCosine ? 0 : 1e-13;

  struct Row {
    const Item* columns;
    const double* values;
    Index size;
  };

  [[nodiscard]] Row row(Index item) const {
    const bool in_head = item < head_.rows();
    const SparseRows& rows = in_head ? head_ : tail_;
    if (!in_head) item -= head_.rows();
    const Index first = rows.offsets[item];
    return {rows.columns.data() + first, rows.values.data() + first,
            rows.offsets[item + 1] - first};
  }

  static double norm(const Row& row) {
    MetricSums<M, double> sums{};
    for (Index j = 0; j < row.size; ++j) sums.add(row.values[j], 0);
    return M == Metric::kCosine ? std::sqrt(sums.first) : sums.main;
  }

  static double distance(const Row& a, const Row& b) {
    MetricSums<M, double> sums{};
    Index i = 0;
    Index j = 0;
    // The merge multiplies by 0 or 1, since its branches could not be predicted.
    while (i < a.size && j < b.size) {
      const int take_a = static_cast<int>(a.columns[i] <= b.columns[j]);
      const int take_b = static_cast<int>(b.columns[j] <= a.columns[i]);
      sums.add(a.values[i] * take_a, b.values[j] * take_b);
      i += take_a;
      j += take_b;
    }
    for (; i < a.size; ++i) sums.add(a.values[i], 0);
    for (; j < b.size; ++j) sums.add(0, b.values[j]);
    return sums.distance();
  }

  SparseRows head_, tail_;
};

}  // namespace

std::unique_ptr<Oracle> sparse_oracle(const SparseRows& head, const SparseRows& tail,
                                      Metric metric) {
  head.validate();
  tail.validate();
  return for_metric(metric, [&]<Metric M>() -> std::unique_ptr<Oracle> {
    return std::make_unique<SparseOracle<M>>(head, tail);
  });
}

}  // namespace lloe
