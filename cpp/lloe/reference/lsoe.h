#pragma once

#include "lloe/oracle/ranking.h"
#include "lloe/support/lbfgs.h"

namespace lloe {

struct LsoeOptions {
  double margin = 0.1;  // see LandmarkLoss
  double damping = 0.1;
};

// One stage of L-SOE: rescales the points, renews the preconditioner and runs L-BFGS.
SolverSummary descend_lsoe(const Rankings& by_landmark, const Rankings& by_item,
                           const LsoeOptions& options, const SolverOptions& solver, Points& points);

// The same for the stress of long rankings, which suits data that does not fit.
SolverSummary descend_stress(const Rankings& rankings, double rise, double damping,
                             const SolverOptions& solver, Points& points);

}  // namespace lloe
