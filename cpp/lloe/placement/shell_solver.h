#pragma once

#include "lloe/objective/shell_loss.h"
#include "lloe/placement/shell_radii.h"
#include "lloe/support/lbfgs.h"

namespace lloe {

// Places one item at a time from its shells, by L-BFGS on the weighted shell loss. A closed-form
// start and a preconditioner from the nearest k-means cell of the reference make that take a few
// evaluations rather than hundreds.
class ShellSolver {
 public:
  // Items are expected to have shells from the first `usual` anchors.
  ShellSolver(const PointsView& points, const Rankings& anchors, Index usual);

  // One thread's buffers.
  struct Workspace {
    explicit Workspace(const ShellSolver& solver);
    Shells shells;
    Eigen::ArrayXf scratch, start, point, gradient, direction, lengths;
    float loss = 0;
    Minimizer minimizer;
  };

  [[nodiscard]] const ShellRadii& radii(Index anchor) const { return radii_[anchor]; }

  // Writes NaN if the shells are too few to fix a position.
  void solve(std::span<const Place> places, Workspace& work, std::span<double> point) const;

 private:
  // Everything in the frame of the cell's centre and curvature axes.
  struct Cell {
    Eigen::RowVectorXd centre;
    FloatRows axes;  // one a row
    Eigen::ArrayXf lengths;
    AnchorSet anchors;
    Eigen::ArrayXf reach;     // distance to each anchor
    FloatRows trilateration;  // a row for each usual anchor
  };

  [[nodiscard]] Cell make_cell(const PointsView& members, const PointsView& anchors,
                               const PointsView& trilateration) const;
  [[nodiscard]] bool fill_shells(std::span<const Place> places, Shells& shells) const;
  [[nodiscard]] const Cell& nearest_cell(const Shells& shells) const;
  void choose_start(const Cell& cell, Workspace& work) const;

  Index dimension_, usual_;
  std::vector<ShellRadii> radii_;
  float least_variance_ = 0;
  std::vector<Cell> cells_;
};

// Minimises Eq. 2 as written for each row of shells, from that row of `points`. A shell with a NaN
// radius is left out.
void solve_equation_two(const PointsView& anchors, const PointsView& inner, const PointsView& outer,
                        const SolverOptions& options, Points& points);

}  // namespace lloe
