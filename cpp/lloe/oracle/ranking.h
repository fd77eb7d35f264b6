#pragma once

#include <array>

#include "lloe/support/types.h"

namespace lloe {

// Items in order of distance from a viewpoint. All numbers index one list of members.
struct Ranking {
  Item viewpoint = 0;
  std::vector<Item> order;         // nearest first; need not hold every member
  std::vector<std::uint8_t> tied;  // 1 where an entry is as near as the one before
  // (nearer, farther), for the items that "cannot tell" kept out of `order`.
  std::vector<std::array<Item, 2>> loose;

  // Calls visit(first, last) for the entries of each block of ties.
  template <class Visit>
  void for_blocks(const Visit& visit) const {
    for (Index first = 0, last = 1; first < std::ssize(order); first = last++) {
      while (last < std::ssize(order) && tied[last] != 0) ++last;
      visit(first, last);
    }
  }

  void validate(Index viewpoints, Index members) const {
    require_within({&viewpoint, 1}, viewpoints);
    require_within(order, members);
    for (const auto& pair : loose) require_within(pair, members);
    require(order.size() == tied.size(), "a ranking needs a tie flag for each entry");
  }
};

// A struct, so that the bindings pass it by reference.
struct Rankings {
  std::vector<Ranking> all;

  void validate(Index viewpoints, Index members) const {
    for (const Ranking& ranking : all) ranking.validate(viewpoints, members);
  }
};

// Of the ordered pairs within the rankings, the share that the points do not keep; NaN without any.
double ranking_error(const PointsView& points, const Rankings& rankings);

// For each member, how many of the rankings' constraints bound it: (from either side, from above).
// An item that nothing bounds from above could be anywhere far away.
ItemRows ranking_support(const Rankings& rankings, Index members);

}  // namespace lloe
