#pragma once

#include "lloe/oracle/vector_oracle.h"

namespace lloe {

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

template <class Make>
std::unique_ptr<Oracle> for_metric(Metric metric, const Make& make) {
  if (metric == Metric::kCosine) return make.template operator()<Metric::kCosine>();
  if (metric == Metric::kManhattan) return make.template operator()<Metric::kManhattan>();
  return make.template operator()<Metric::kEuclidean>();
}

}  // namespace lloe
