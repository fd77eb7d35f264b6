#pragma once

// Dense algebra outside the hot loops, instantiated once because it is slow to compile.

#include "lloe/support/types.h"

namespace lloe {

Points product(const PointsView& left, const PointsView& right);
// leftᵀ · right
Points transposed_product(const PointsView& left, const PointsView& right);

struct Spectrum {
  Vector values;   // descending
  Points vectors;  // one a column
};
Spectrum symmetric_spectrum(const PointsView& matrix);

// The inverse of a positive semi-definite matrix, without its directions of next to no weight.
Points pseudo_inverse(const PointsView& matrix);

// The points centred and on principal axes, each axis signed so that its extreme is positive.
Points principal_frame(const PointsView& points);

}  // namespace lloe
