#pragma once

#include "lloe/oracle/ranking.h"

namespace lloe {

// The SOE loss of landmark rankings, from the landmark × item distances and without a list of
// triplets. The landmarks are the first items.
//
// Distances are divided by their spread, which leaves no gain in shrinking. The spread compares the
// upper quartile of each ranking with the lower; a standard deviation could be earned by flinging
// outliers away or by collapsing clusters. A whole ranking should span `margin` spreads, which
// centres the solution in the feasible region when it cannot quite be met.
class LandmarkLoss {
 public:
  LandmarkLoss(const Rankings& by_landmark, const Rankings& by_item, double margin);

  // Infinite if the points order the rankings backwards on the whole.
  double operator()(const PointsView& points, Points& gradient);

  // Computes the distances, and returns their spread.
  double measure(const PointsView& points);

 private:
  void weigh_quartiles();
  double score_rankings();
  void to_gradient(Points& gradient);

  const Rankings& by_landmark_;
  const Rankings& by_item_;
  Index landmarks_, items_;
  float margin_;
  float inverse_spread_ = 0;
  double stretch_ = 0;
  FloatRows points_;
  // Item × landmark, and landmark × item where the name says so.
  FloatRows gauge_, distances_, derivatives_, distances_by_landmark_, derivatives_by_landmark_;
};

}  // namespace lloe
