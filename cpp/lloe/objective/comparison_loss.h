#pragma once

#include "lloe/objective/comparison_list.h"
#include "lloe/objective/losses.h"

namespace lloe {

// The one objective over lists of comparisons, for `fit` and for refinement. Its parameters have a
// row for each item, and then one for each participant who has weights: their logarithms, of which
// only the differences from the mean count.
class ComparisonLoss {
 public:
  ComparisonLoss(Comparisons lists, Index rows, Index dimension, const LossOptions& options);

  double operator()(const PointsView& parameters, Points& gradient);

 private:
  template <class Pairs>
  double sweep_pairs(const ComparisonList& list, Pairs pairs, Index first, Index last) const;
  template <class Pairs>
  double sweep_choices(const ComparisonList& list, Pairs pairs, Index first, Index last) const;
  template <class Pairs>
  double sweep(Pairs pairs, Index shard) const;
  template <int Width, int Packs>
  double evaluate();

  Comparisons lists_;
  LossOptions options_;
  Index items_;
  bool tabled_ = false;
  FloatRows points_, squares_;
  // One for each shard of the lists. Their number depends on the problem alone, not on the threads.
  std::vector<FloatRows> gradients_;
};

}  // namespace lloe
