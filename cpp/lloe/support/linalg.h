#pragma once

// Dense algebra outside the hot loops, instantiated once because it is slow to compile.

#include "lloe/support/types.h"

namespace lloe {

Points product(const PointsView& left, const PointsView& right);
// leftᵀ · right
Points transposed_product(const PointsView& left, const PointsView& right);

// rows · rowsᵀ, summed in float.
Points gram_matrix(const PointsView& rows);
// matrix⁻¹ · right, for a positive definite matrix.
Points solve_positive(const PointsView& matrix, const PointsView& right);

struct Spectrum {
  Vector values;   // descending
  Points vectors;  // one a column
};
Spectrum symmetric_spectrum(const PointsView& matrix);

// The inverse of a positive semi-definite matrix, without its directions of next to no weight.
Points pseudo_inverse(const PointsView& matrix);

// `source` moved, turned, mirrored and scaled onto `target`, some of whose directions may be noise.
// Each direction counts as much as a linear function of the source explains it.
Points aligned_to(const PointsView& source, const PointsView& target);

// The points centred and on principal axes, each axis signed so that its extreme is positive.
Points principal_frame(const PointsView& points);

}  // namespace lloe
