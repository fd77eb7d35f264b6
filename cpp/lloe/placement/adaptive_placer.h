#pragma once

#include "lloe/placement/posterior.h"

namespace lloe {

struct AdaptiveOptions {
  Index questions = 0;    // for each item
  float noise = 0;        // of a difference of distances, relative to the distances
  float local_noise = 0;  // the same among near neighbours
  float lapse = 0;        // the share of answers that are simply wrong
  float local_share = 0;  // of the later questions, those about the item's neighbours
  float prior_width = 1;  // in standard deviations of the reference
};

// Places items against a fixed reference by questions that each bisect a Gaussian posterior.
//
// Every item draws the same random numbers, so its position depends on its answers alone.
class AdaptivePlacer {
 public:
  AdaptivePlacer(Items members, const PointsView& points);

  // A row is NaN if the answers were too few to fix the item.
  Points place(Asker& asker, Items items, const AdaptiveOptions& options) const;

 private:
  struct Proposal;
  struct ItemState;

  void find_nearest(ItemState& state) const;
  [[nodiscard]] Item neighbour(const ItemState& state, Index place) const;
  [[nodiscard]] Item draw(ItemState& state, bool local) const;
  [[nodiscard]] Proposal from_item(ItemState& state, bool local, Index step) const;
  [[nodiscard]] Proposal from_anchor(ItemState& state, bool local) const;
  void propose(ItemState& state, Index step, const AdaptiveOptions& options) const;
  void observe(ItemState& state, Answer answer, Index step, const AdaptiveOptions& options,
               Eigen::ArrayXf& derivative) const;
  [[nodiscard]] float square(const ItemState& state, Item member) const;

  std::vector<Item> members_;
  Index dimension_;
  FloatRows points_;
  PackedPoints packed_;
  Eigen::ArrayXf mean_;
  FloatRows covariance_;
  // For each member, its nearest others and then a sample of the rest, by squared distance.
  Index neighbours_;
  ItemRows pivots_;
  FloatRows pivot_squares_;
  FloatRows part_squares_;  // the first of each pack of them
};

}  // namespace lloe
