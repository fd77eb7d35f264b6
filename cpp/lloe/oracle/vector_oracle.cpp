#include "lloe/oracle/vector_oracle.h"

#include <type_traits>

namespace lloe {
namespace {

// Running sums for a metric, over single values or packs of them.
template <Metric M, class T>
struct MetricSums {
  T main, first, second;

  void add(const T& a, const T& b) {
    using std::abs;
    if constexpr (M == Metric::kEuclidean) main += (a - b) * (a - b);
    if constexpr (M == Metric::kManhattan) main += abs(a - b);
    if constexpr (M == Metric::kCosine) {
      main += a * b;
      first += a * a;
      second += b * b;
    }
  }

  [[nodiscard]] double distance() const {
    if constexpr (M != Metric::kCosine) return static_cast<double>(main);
    return -main / (std::sqrt(first) * std::sqrt(second));
  }
};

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
  void prefetch([[maybe_unused]] Item item) const override {
    if constexpr (!std::is_void_v<T>) {
      // The processor takes over on longer rows.
      const Index length = std::min<Index>(head_.columns(), 1024 / sizeof(T));
      const T* at = row(item, 0);
      for (Index j = 0; j < length; j += 64 / sizeof(T)) __builtin_prefetch(at + j);
    }
  }

 private:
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

template <Metric M>
class SparseOracle final : public BuiltInOracle {
 public:
  SparseOracle(const SparseRows& head, const SparseRows& tail)
      : BuiltInOracle(head.rows() + tail.rows()), head_(head), tail_(tail) {}

  void look(Item viewpoint, std::span<Sighting> sightings) const override {
    const Row from = row(viewpoint);
    for (Sighting& sighting : sightings) record(sighting, distance(from, row(sighting.item)));
  }

 private:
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

template <class Make>
std::unique_ptr<Oracle> for_metric(Metric metric, const Make& make) {
  if (metric == Metric::kCosine) return make.template operator()<Metric::kCosine>();
  if (metric == Metric::kManhattan) return make.template operator()<Metric::kManhattan>();
  return make.template operator()<Metric::kEuclidean>();
}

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

std::unique_ptr<Oracle> sparse_oracle(const SparseRows& head, const SparseRows& tail,
                                      Metric metric) {
  head.validate();
  tail.validate();
  return for_metric(metric, [&]<Metric M>() -> std::unique_ptr<Oracle> {
    return std::make_unique<SparseOracle<M>>(head, tail);
  });
}

}  // namespace lloe
