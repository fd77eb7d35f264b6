#pragma once

#include "lloe/oracle/ranking.h"

namespace lloe {

// Positions from the ranks alone, near enough to the answer that one descent finds it.
Points spectral_start(const Rankings& by_landmark, const Rankings& by_item, Index dimension);

}  // namespace lloe
