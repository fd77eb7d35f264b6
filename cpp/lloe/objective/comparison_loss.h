#pragma once

#include "lloe/objective/losses.h"

namespace lloe {

// Each row (a, b, c, d) says that a and b are closer than c and d; a triplet has c = a.
struct ComparisonList {
  ItemRowsView rows;
  std::span<const float> weights;
  std::span<const float> sharpness;  // for the ratio loss; may be empty otherwise

  void validate(Index items) const {
    require(rows.cols() == 4 && std::ssize(weights) == rows.rows() &&
                (sharpness.empty() || sharpness.size() == weights.size()),
            "comparisons need four items and a weight each");
    require_within(rows, items);
  }
};

// The one objective over a list of comparisons, for `fit` and for refinement.
class ComparisonLoss {
 public:
  ComparisonLoss(const ComparisonList& list, Index items, Index dimension,
                 const LossOptions& options);

  double operator()(const PointsView& points, Points& gradient);

 private:
  template <class Pairs>
  double sweep(Pairs pairs, Index first, Index last) const;
  template <int Width, int Packs>
  double evaluate();

  const ComparisonList& list_;
  LossOptions options_;
  bool tabled_;
  FloatRows points_, squares_;
  // One for each shard of the list. Their number depends on the problem alone, not on the threads.
  std::vector<FloatRows> gradients_;
};

// For each row, (far² − near²) / (far² + near²): positive where the points keep the comparison.
Vector relative_margins(const PointsView& points, const ItemRowsView& rows);

}  // namespace lloe
