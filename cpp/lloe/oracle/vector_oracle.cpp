#include <type_traits>

#include "lloe/oracle/metric.h"
#include "lloe/support/panel_product.h"

namespace lloe {
namespace {

template <Metric M, class T>
double dense_distance(const T* a, const T* b, Index length) {
  if constexpr (std::is_integral_v<T>) {
    MetricSums<M, int> exact{};
    for (Index j = 0; j < length; ++j) {
      if constexpr (M == Metric::kEuclidean) {  // in 16 bits, the compiler finds a multiply-add
        const auto difference = static_cast<std::int16_t>(a[j] - b[j]);
        exact.main += difference * difference;
      } else {
        exact.add(a[j], b[j]);
      }
    }
    return exact.distance();
  } else {
    MetricSums<M, double> total{};
    Index j = 0;
    const auto add_packs = [&]<int Width>() {
      if (length - j < Width) return;
      using Part = Eigen::Array<double, Width, 1>;
      using Source = Eigen::Map<const Eigen::Array<T, Width, 1>>;
      MetricSums<M, Part> sums{Part::Zero(), Part::Zero(), Part::Zero()};
      for (; j + Width <= length; j += Width) {
        sums.add(Source(a + j).template cast<double>(), Source(b + j).template cast<double>());
      }
      total.main += sums.main.sum();
      if constexpr (M == Metric::kCosine) {
        total.first += sums.first.sum();
        total.second += sums.second.sum();
      }
    };
    if (length >= 64) add_packs.template operator()<16>();
    add_packs.template operator()<4>();
    for (; j < length; ++j) total.add(a[j], b[j]);
    return total.distance();
  }
}

// Rows in float, less a centre and on a scale near one, where a product loses least to rounding.
struct DenseTargets : Targets {
  using Targets::Targets;
  Eigen::ArrayXd centre, norms;
  double scale = 1;
  Panels panels;
};

// T is the type of the rows in place, or void to convert each row as it is needed.
template <Metric M, class T>
class DenseOracle final : public BuiltInOracle {
 public:
  DenseOracle(const Table& head, const Table& tail)
      : BuiltInOracle(head.rows() + tail.rows()), head_(head), tail_(tail) {}

  void look(Item viewpoint, std::span<Sighting> sightings) const override {
    const auto* from = row(viewpoint, 0);
    for (Sighting& sighting : sightings) {
      record(sighting, dense_distance<M>(from, row(sighting.item, 1), head_.columns()));
    }
  }

 protected:
  [[nodiscard]] std::unique_ptr<Targets> prepare(Items items, bool are_viewpoints) const override {
    auto targets = std::make_unique<DenseTargets>(items, are_viewpoints);
    const Index count = std::ssize(items);
    const Index width = head_.columns();
    // Medians of a few rows, which no outlier can move.
    Eigen::ArrayXXd some(std::min<Index>(count, 15), width);
    for (Index k = 0; k < some.rows(); ++k) {
      const auto own = array(items[k * count / some.rows()]);
      some.row(k) = (own * factor(own)).transpose();
    }
    const auto median = [](Eigen::ArrayXd values) {
      std::ranges::sort(values);
      return values.size() > 0 ? values[values.size() / 2] : 0;
    };
    targets->centre.resize(width);
    for (Index j = 0; j < width; ++j) targets->centre[j] = median(some.col(j));
    const double typical =
        median((some.rowwise() - targets->centre.transpose()).abs().rowwise().maxCoeff());
    if (typical > 1e-150) targets->scale = std::ldexp(1.0, -std::ilogb(typical));

    FloatRows rows(count, width);
    targets->norms.resize(count);
    for (Index t = 0; t < count; ++t) {
      targets->norms[t] = convert(*targets, items[t], rows.row(t).data());
      targets->slack[t] = slack(*targets, targets->norms[t]);
    }
    targets->panels = Panels(rows);
    return targets;
  }

  void estimate(const Targets& given, Items items, Estimates& out) const override {
    constexpr Term kTerm = M == Metric::kManhattan ? Term::kAbsoluteDifference : Term::kProduct;
    const auto& targets = dynamic_cast<const DenseTargets&>(given);
    const Index width = head_.columns();
    const Index count = targets.norms.size();
    // The rows of a part stay in the cache while the targets pass.
    const Index part = std::min<Index>(std::ssize(items), 64);
    Recycled<float, DenseTargets> buffer;
    buffer.resize(std::max<size_t>(buffer.size(), part * (width + out.stride)));
    float* sums = buffer.data() + part * width;
    for (Index first = 0; first < std::ssize(items); first += part) {
      const Index rows = std::min(part, std::ssize(items) - first);
      std::array<double, 64> norms{};
      for (Index i = 0; i < rows; ++i) {
        if (first + i + 1 < std::ssize(items)) prefetch(items[first + i + 1]);
        norms[i] = convert(targets, items[first + i], &buffer[i * width]);
      }
      targets.panels.against<kTerm>({buffer.data(), width}, rows, {sums, out.stride});
      for (Index i = 0; i < rows; ++i) {
        out.slack[first + i] = slack(targets, norms[i]);
        const float* from = sums + i * out.stride;
        double* to = out.row(first + i);
        const double unit = this->unit(targets);
        for (Index t = 0; t < count; ++t) {
          const double sum =
              M == Metric::kManhattan ? from[t] : norms[i] + targets.norms[t] - 2.0 * from[t];
          to[t] = sum * unit - (M == Metric::kCosine ? 1 : 0);
        }
      }
    }
  }

  void prefetch([[maybe_unused]] Item item) const override {
    if constexpr (!std::is_void_v<T>) {
      // The processor takes over on longer rows.
      const Index length = std::min<Index>(head_.columns(), 1024 / sizeof(T));
      const T* at = row(item, 0);
      for (Index j = 0; j < length; j += 64 / sizeof(T)) __builtin_prefetch(at + j);
    }
  }

 private:
  // A coordinate beyond this could overflow a sum of squares in float.
  static constexpr float kLargest = 1e15F;

  [[nodiscard]] auto array(Item item) const {
    using Stored = std::remove_cvref_t<decltype(*row(item, 0))>;
    return Eigen::Map<const Eigen::Array<Stored, Eigen::Dynamic, 1>>(row(item, 0), head_.columns())
        .template cast<double>();
  }

  static double factor(const auto& own) {
    return M == Metric::kCosine ? 1 / std::sqrt(own.square().sum()) : 1;
  }

  // Writes the item's row in the targets' frame, and returns its squared or its Manhattan norm.
  double convert(const DenseTargets& targets, Item item, float* out) const {
    const Index width = head_.columns();
    const auto* from = row(item, 0);
    const double* centre = targets.centre.data();
    const double length = factor(array(item));
    for (Index j = 0; j < width; ++j) {
      const auto value = static_cast<float>((from[j] * length - centre[j]) * targets.scale);
      out[j] = std::min(std::max(value, -kLargest), kLargest);
    }
    const Eigen::Map<const Eigen::ArrayXf> own(out, width);
    return M == Metric::kManhattan ? own.abs().sum() : own.square().sum();
  }

  // From the targets' frame to the oracle's distances.
  static double unit(const DenseTargets& targets) {
    if constexpr (M == Metric::kManhattan) return 1 / targets.scale;
    return (M == Metric::kCosine ? 0.5 : 1) / targets.scale / targets.scale;
  }

  // Several standard deviations of the rounding in a sum of floats.
  [[nodiscard]] double slack(const DenseTargets& targets, double norm) const {
    if (!(norm < kLargest)) return std::numeric_limits<double>::infinity();
    const double share = 6e-8 * (8 + 2 * std::sqrt(static_cast<double>(head_.columns())));
    return (share * norm + 1e-30) * unit(targets) + (M == Metric::kCosine ? 1e-15 : 1e-300);
  }

  [[nodiscard]] auto row(Index item, [[maybe_unused]] Index slot) const {
    const bool in_head = item < head_.rows();
    const Table& table = in_head ? head_ : tail_;
    if (!in_head) item -= head_.rows();
    if constexpr (std::is_void_v<T>) {
      thread_local std::vector<double> converted;
      converted.resize(2 * table.columns());
      double* out = converted.data() + slot * table.columns();
      table.read(item, 0, table.columns(), out);
      return out;
    } else {
      return table.row<T>(item);
    }
  }

  Table head_, tail_;
};

template <class T>
bool both_have_rows_of(const Table& head, const Table& tail) {
  return head.has_rows_of<T>() && (tail.rows() == 0 || tail.has_rows_of<T>());
}

}  // namespace

std::unique_ptr<Oracle> dense_oracle(const Table& head, const Table& tail, Metric metric) {
  require(tail.rows() == 0 || head.columns() == tail.columns(), "vectors differ in length");
  return for_metric(metric, [&]<Metric M>() -> std::unique_ptr<Oracle> {
    if (both_have_rows_of<double>(head, tail)) {
      return std::make_unique<DenseOracle<M, double>>(head, tail);
    }
    if (both_have_rows_of<float>(head, tail)) {
      return std::make_unique<DenseOracle<M, float>>(head, tail);
    }
    // Longer rows of bytes could overflow an int.
    if (both_have_rows_of<std::uint8_t>(head, tail) && head.columns() <= 32768) {
      return std::make_unique<DenseOracle<M, std::uint8_t>>(head, tail);
    }
    return std::make_unique<DenseOracle<M, void>>(head, tail);
  });
}

}  // namespace lloe
