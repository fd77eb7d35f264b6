#pragma once

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/ranking.h"

namespace lloe {

// Inserts newcomers into each ranking, asking at most `allowance` questions for each. `newcomers`
// has a row for each ranking, or one row for all, and should be in random order.
//
// This is binary insertion in waves that double the ranking: within 3% of the log₂ n! questions
// that any sort needs, in about 1.5·log₂² n batches.
void extend_rankings(Asker& asker, Items members, const ItemRowsView& newcomers, Index allowance,
                     std::span<Ranking> rankings);

// Each viewpoint's `count` nearest among all the oracle's items, at about a question an item.
Rankings rank_nearest(Asker& asker, Items viewpoints, Index count);

}  // namespace lloe
