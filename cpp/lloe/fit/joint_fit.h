#pragma once

#include "lloe/objective/comparison_loss.h"
#include "lloe/support/lbfgs.h"

namespace lloe {

// Adds strengths[i] · |point i − centre i|² to a loss; nothing if it is empty. An infinite
// strength keeps the point where it starts.
struct ProximalPenalty {
  Points centres;
  Vector strengths;
};

// A rough one, with an entry for each row of the parameters.
Vector hessian_diagonal(Comparisons lists, const LossOptions& loss, const Points& points);

// Moves all the parameters to lower the loss of some comparisons.
SolverSummary fit_jointly(Comparisons lists, const LossOptions& loss,
                          const ProximalPenalty& proximal, const SolverOptions& solver,
                          Points& points);

// Places each point from `first_free` on by itself, against the fixed points before it. Rows
// offsets[k] … offsets[k + 1] of the list are those of free point k, and name no other free point.
//
// A free point that is NaN starts from Davenport's (2013) convex step: where the item is the
// viewpoint, a comparison is a half-space for it, and STE is a convex loss over half-spaces.
void place_singly(const ComparisonList& list, std::span<const std::int64_t> offsets,
                  const LossOptions& loss, Index first_free, Points& points);

}  // namespace lloe
