#pragma once

#include "lloe/placement/block_solver.h"
#include "lloe/placement/shell_solver.h"

namespace lloe {

struct ShellPlacement {
  Points points;
  // 1 where the shells fix the item poorly, or not at all (its point is then NaN).
  Eigen::Matrix<std::uint8_t, Eigen::Dynamic, 1> uncertain;
};

// The second phase of LLOE: collects each item's shells and solves for its position. Block
// steps place most items, and L-BFGS finishes those that they leave.
class ShellPlacer {
 public:
  ShellPlacer(const Oracle& oracle, Items members, const PointsView& points,
              const Rankings& anchors, Index shells);

  // The asker's oracle must agree with the constructor's about the members. For `steps`, see
  // BlockSolver.
  ShellPlacement place(Asker& asker, Items items, int votes, Index allowance, int steps) const;

  // The inner and outer radius for each item and anchor; NaN where the anchor gave no bound.
  std::pair<Points, Points> bounds(Asker& asker, Items items, int votes, Index allowance) const;

 private:
  void require_items(const Asker& asker, Items items) const;
  [[nodiscard]] bool far_out(const Places& places, Index item) const;

  ShellModel model_;
  ShellCollector collector_;
  BlockSolver blocks_;
  ShellSolver finisher_;
  Index oracle_size_;
  bool built_in_;
};

}  // namespace lloe
