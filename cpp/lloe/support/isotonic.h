#pragma once

#include "lloe/support/types.h"

namespace lloe {

// Isotonic regression by pooling adjacent violators.
class Isotonic {
 public:
  // A run of observations that share one fitted value.
  struct Pool {
    double sum, weight;
    Index observations;
    [[nodiscard]] double mean() const { return sum / weight; }
  };

  void clear() { pools_.clear(); }

  // The next observation: the sum of `weight` values.
  void add(double sum, double weight) {
    Pool pool{sum, weight, 1};
    for (; !pools_.empty() && pools_.back().sum * pool.weight > pool.sum * pools_.back().weight;
         pools_.pop_back()) {
      pool.sum += pools_.back().sum;
      pool.weight += pools_.back().weight;
      pool.observations += pools_.back().observations;
    }
    pools_.push_back(pool);
  }

  [[nodiscard]] const std::vector<Pool>& pools() const { return pools_; }

  // Writes each observation's fitted value.
  void fitted(float* out) const {
    for (const Pool& pool : pools_)
      out = std::fill_n(out, pool.observations, static_cast<float>(pool.mean()));
  }

 private:
  std::vector<Pool> pools_;
};

}  // namespace lloe
