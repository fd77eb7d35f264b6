#pragma once

#include "lloe/objective/shell_loss.h"
#include "lloe/placement/shell_collection.h"
#include "lloe/placement/shell_model.h"
#include "lloe/support/lbfgs.h"

namespace lloe {

// Finishes one item at a time, by L-BFGS on the weighted shell loss with its walls. A
// preconditioner from the nearest k-means cell of the reference makes that take a few evaluations,
// not hundreds.
class ShellSolver {
 public:
  explicit ShellSolver(const ShellModel& model);

  // One thread's buffers.
  struct Workspace {
    explicit Workspace(const ShellSolver& solver);
    Shells shells;
    Eigen::ArrayXf scratch, start, point, gradient, direction, lengths;
    float loss = 0;
    Minimizer minimizer;
  };

  // Improves `point`, which may be NaN. Writes NaN if the shells are too few to fix a position.
  void solve(const Places& places, Index item, Workspace& work, std::span<double> point) const;

 private:
  // Everything in the frame of the cell's centre and curvature axes.
  struct Cell {
    Eigen::RowVectorXd centre;
    FloatRows axes;  // one a row
    Eigen::ArrayXf lengths;
    AnchorSet anchors;
    Eigen::ArrayXf reach;  // distance to each anchor
  };

  [[nodiscard]] bool fill_shells(const Places& places, Index item, Shells& shells) const;
  [[nodiscard]] const Cell& nearest_cell(const Shells& shells) const;
  void choose_start(const Cell& cell, std::span<const double> point, Workspace& work) const;

  const ShellModel& model_;
  Index dimension_, usual_;
  std::vector<Cell> cells_;
};

// Minimises Eq. 2 as written for each row of shells, from that row of `points`. A shell with a NaN
// radius is left out.
void solve_equation_two(const PointsView& anchors, const PointsView& inner, const PointsView& outer,
                        const SolverOptions& options, Points& points);

}  // namespace lloe
