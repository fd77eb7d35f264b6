#pragma once

#include "lloe/support/types.h"

namespace lloe {

// Points, and perhaps each participant's weight on each axis.
struct Distances {
  PointsView points, weights;

  Distances(const PointsView& given, const PointsView& axes) : points(given), weights(axes) {
    require(weights.rows() == 0 || weights.cols() == points.cols(), "each axis needs a weight");
  }

  // As the participant of that row sees it.
  [[nodiscard]] double square(Item a, Item b, Items participants, Index row) const {
    if (weights.rows() == 0) return (points.row(a) - points.row(b)).squaredNorm();
    return (points.row(a) - points.row(b)).cwiseAbs2().dot(weights.row(participants[row]));
  }
};

// For each row (a, b, c, d), (far² − near²) / (far² + near²): positive where a and b are closer.
Vector relative_margins(const Distances& distances, const ItemRowsView& rows, Items participants);

}  // namespace lloe
