#pragma once

#include "lloe/placement/belief.h"

namespace lloe {

struct BeliefOptions {
  Index questions = 0;    // for each item
  float noise = 0;        // of a difference of distances, relative to the distances
  float local_noise = 0;  // the same among near neighbours
  float lapse = 0;        // the share of answers that are simply wrong
  float local_share = 0;  // of the later questions, those about the item's neighbours
  float prior_width = 1;  // in standard deviations of the reference
};

// Places items against a fixed reference by questions that each bisect a Gaussian belief.
//
// Every item draws the same random numbers, so its position depends on its answers alone.
class BeliefPlacer {
 public:
  BeliefPlacer(Items members, const PointsView& points);

  // A row is NaN if the answers were too few to fix the item.
  Points place(Asker& asker, Items items, const BeliefOptions& options) const;

 private:
  struct Proposal;
  struct Walker;

  void find_nearest(Walker& walker) const;
  [[nodiscard]] Item neighbour(const Walker& walker, Index place) const;
  [[nodiscard]] Item draw(Walker& walker, bool local) const;
  [[nodiscard]] Proposal from_item(Walker& walker, bool local, Index step) const;
  [[nodiscard]] Proposal from_anchor(Walker& walker, bool local) const;
  void propose(Walker& walker, Index step, const BeliefOptions& options) const;
  void observe(Walker& walker, Answer answer, Index step, const BeliefOptions& options,
               Eigen::ArrayXf& slope) const;
  [[nodiscard]] float square(const Walker& walker, Item member) const;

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
