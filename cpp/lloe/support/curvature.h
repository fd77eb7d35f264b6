#pragma once

#include "lloe/support/types.h"

namespace lloe {

// A point held by its distances to some centres has the Gauss-Newton matrix Σ u·uᵀ, over unit
// vectors u. Within a cell of nearby points that is close to
//
//     centres · (a matrix that the cell shares + v·vᵀ),   v = the point's mean of u,
//
// which preconditions almost as well as a matrix for each point, at d numbers a point.
struct CellCurvature {
  Points axes;        // of the shared matrix, one a column
  Vector lengths;     // its damped eigenvalues to the power −½
  Points directions;  // v, one a row
};

CellCurvature cell_curvature(const PointsView& points, const PointsView& centres, double damping);

// The γ for which I − γ·y·yᵀ is the inverse square root of I + y·yᵀ.
template <class T>
T rank_one_shrink(T squared_norm) {
  const T root = std::sqrt(1 + squared_norm);
  return 1 / (root * (root + 1));
}

}  // namespace lloe
