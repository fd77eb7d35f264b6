#pragma once

#include <limits>

#include "lloe/support/parallel.h"
#include "lloe/support/types.h"

namespace lloe {

// The first `count` points of a traversal that starts on the hull and always goes to the point
// farthest from those before it.
inline std::vector<Item> farthest_first(const PointsView& points, Index count) {
  require_points(points);
  std::vector<Item> order;
  Index next = 0;
  (points.rowwise() - points.row(0)).rowwise().squaredNorm().eval().maxCoeff(&next);
  Vector gaps = Vector::Constant(points.rows(), std::numeric_limits<double>::infinity());
  while (std::ssize(order) < std::min(count, points.rows())) {
    check_interrupt();
    order.push_back(static_cast<Item>(next));
    gaps = gaps.cwiseMin((points.rowwise() - points.row(next)).rowwise().squaredNorm());
    gaps[next] = -1;
    gaps.maxCoeff(&next);
  }
  return order;
}

}  // namespace lloe
