#pragma once

#include "lloe/oracle/ranking.h"

namespace lloe {

// Kruskal's stress for long rankings: the squared residuals of the distances about an isotonic fit
// along each ranking, over the square of their spread. The spread is that of LandmarkLoss.
//
// Neighbours in a ranking are pooled into groups before the fit, which is then short. Tied entries
// share a group. A loose item that lies beyond a ranking's end is only held outside its last group.
class RankStress {
 public:
  // The groups are cut where `points` show a gap, as between two clusters. The fit has a least
  // slope, which over a whole ranking adds up to `rise` times its mean distance. A level fit would
  // let clusters shrink to points, all equally far apart, where the stress is zero.
  RankStress(const Rankings& rankings, const PointsView& points, double rise);

  // Infinite if the points order the rankings backwards on the whole.
  double operator()(const PointsView& points, Points& gradient);

  // Of the last evaluation.
  [[nodiscard]] double spread() const { return spread_; }

 private:
  using Group = std::uint16_t;
  // The groups of a ranking follow these two.
  static constexpr Group kAbsent = 0, kBeyond = 1, kFirst = 2;

  struct Groups {
    std::vector<float> sizes, gauge, fitted;
    std::vector<float> ramp;  // the least rise up to each group, for each unit of summed distance
    float shift = 0;          // of every residual in the gradient, as the ramp moves with that sum
    bool any_beyond = false;
    float range = 0;  // the mean distance of the last group
  };
  struct Sums {
    double squares = 0, spread = 0;
  };

  template <class Visit>
  void measure(const PointsView& points, const Visit& visit);
  void group(Index row);
  Sums fit(Index row);
  void differentiate(Index row, float loss_over_spread);

  const Rankings& rankings_;
  double rise_;
  Index items_, stride_;
  RowMatrix<Group> group_of_;  // ranking × item
  std::vector<Groups> groups_;
  FloatRows points_, viewpoints_;
  FloatRows distances_;  // ranking × item; after `differentiate`, derivatives over distances
  double spread_ = 0;
};

}  // namespace lloe
