#pragma once

#include "lloe/placement/shell_radii.h"

namespace lloe {

// The anchors as seen from some of the reference: about its centre, and along the axes of its
// Gauss-Newton matrix.
struct ShellFrame {
  Eigen::RowVectorXd centre;
  Points axes;     // one a column
  Vector lengths;  // the matrix's damped eigenvalues to the power −½
  Points anchors;
  // A start is this mean, plus the usual anchors' centred squared radii times this matrix.
  Eigen::RowVectorXd mean;
  Points regression;
};

// What both solvers know of a reference. Items are expected to have shells from the first `usual`
// anchors.
struct ShellModel {
  ShellModel(const PointsView& reference, const Rankings& rankings, Index shells);

  [[nodiscard]] ShellFrame frame(Items rows) const;

  [[nodiscard]] float weight(Index anchor, Place place) const {
    const ShellRadii& own = radii[anchor];
    return own.bounds(place) && !own.beyond(place)
               ? 1 / std::max(own.variance(place), least_variance)
               : 0;
  }

  Points points, anchors, regression;
  Eigen::RowVectorXd mean;
  Vector mean_squares;
  Index usual;
  std::vector<ShellRadii> radii;
  float least_variance = 0;

 private:
  void learn_start(const Rankings& rankings);
};

}  // namespace lloe
