#pragma once

#include "lloe/support/types.h"

namespace lloe {

// The one rule for whether answers fix an item. It needs a constraint more than there are
// dimensions, or half of the `possible` ones where a small problem has no more to give. And one
// must bound it from above, or it could be anywhere far away.
constexpr bool can_place(Index constraints, bool bounded_above, Index dimension, Index possible) {
  return bounded_above && constraints > std::min(dimension, possible / 2 - 1);
}

}  // namespace lloe
