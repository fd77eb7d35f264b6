#pragma once

#include "lloe/support/types.h"

namespace lloe {

struct NeighborOptions {
  int steps = 10;
  // The nearest so many are drawn in by this share of their distance, and the others pushed out.
  Index nearest = 10;
  float shrink = 0, stretch = 0;
  float rate = 1, momentum = 0;
};

// Moves the points so that each one's neighbours come in the order of its row of `lists`, which
// ends in −1s if it is short. A neighbour's target is the distance that now has its rank.
//
// `stiffness` holds the points near `home`, along each axis. Those that are `pinned` stay.
void order_neighbors(const ItemRowsView& lists, const Eigen::Ref<const FloatRows>& home,
                     const Eigen::VectorXf& stiffness, Items pinned, const NeighborOptions& options,
                     Eigen::Ref<FloatRows> points);

}  // namespace lloe
