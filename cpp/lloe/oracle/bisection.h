#pragma once

#include <bit>

#include "lloe/oracle/oracle.h"

namespace lloe {

// One item's binary search of a ranking's pivots, one for each block of tied items.
//
// The item lies beyond pivot `low − 1` and within pivot `high`. So `low == high` is an exact gap,
// `low == high + 1` is a tie with pivot `high`, and `low < high` is a search that stopped short.
struct Search {
  Sighting subject;
  Item low = 0, high = 0;
  std::int16_t limit = 0;  // questions it may ask
  std::int16_t asked = 0;
  std::int16_t tries = 0;  // pivots asked since the range last narrowed
  std::int16_t lead = 0;   // their net vote for "farther"

  [[nodiscard]] bool tied() const { return low > high; }
};

// What a search of `pivots` asks at most when every answer is given and believed.
inline int search_steps(Index pivots) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(pivots)));
}

// A generous limit for one search, lowered to a share of `allowance` among `searches`.
inline std::int16_t search_limit(Index pivots, int votes, Index allowance, Index searches) {
  const Index generous = Index{3} * votes * (search_steps(pivots) + 2);
  return static_cast<std::int16_t>(std::clamp<Index>(allowance / searches, 0, generous));
}

struct SearchGroup {
  Item viewpoint;
  std::span<const Sighting> pivots;
  std::span<Search> searches;
};

// Advances all the searches together, a round to a batch. A step needs a lead of `votes` among
// neighbouring pivots, because asking one question again would only repeat its mistake.
void bisect(Asker& asker, std::span<const SearchGroup> groups, int votes = 1);

}  // namespace lloe
