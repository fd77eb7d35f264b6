#pragma once

#include "lloe/objective/comparison_loss.h"
#include "lloe/support/lbfgs.h"

namespace lloe {

// A prior for points from the items' features:
//
//     points = scale · base · rotation + scores · coefficients + offsets
//
// The base is the features' own map. The offsets have the loss's ridge, and the coefficients
// `ratio` times that. The scale and the rotation are free, so any frame of the points will do.
class FeaturePrior {
 public:
  // The columns of `scores` are orthogonal, as those of principal components are.
  FeaturePrior(const Eigen::Ref<const FloatRows>& scores, const PointsView& base);

  struct Parts {
    Points by_base;  // scale · rotation
    Points coefficients;
  };
  // The parts with the least penalty that make these centred points.
  [[nodiscard]] Parts split(const PointsView& points, double ratio) const;

  // Lowers the loss of some comparisons. The parameters are those of ComparisonLoss. The prior is
  // then on the points less the centres, unless those are empty.
  SolverSummary fit(Comparisons lists, const LossOptions& loss, double ratio,
                    const PointsView& centres, const SolverOptions& solver,
                    Points& parameters) const;

 private:
  class Descent;

  // scoresᵀ · values, where rows(first, count, out) writes a block of the values.
  template <class Rows>
  [[nodiscard]] FloatRows projected(Index columns, const Rows& rows) const;
  [[nodiscard]] Points projected(const PointsView& values) const;

  FloatRows scores_;
  std::vector<FloatRows> transposed_;  // by block of items
  Vector squares_;                     // of each column of the scores
  Points base_, base_projected_;
};

// rows · matrix in float. A row's result does not depend on the others.
FloatRows row_products(const Eigen::Ref<const FloatRows>& rows,
                       const Eigen::Ref<const FloatRows>& matrix);

}  // namespace lloe
