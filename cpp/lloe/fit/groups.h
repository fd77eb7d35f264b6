#pragma once

#include "lloe/support/types.h"

namespace lloe {

// For each item, the least item that a chain of rows joins it to. A row may end in −1s.
std::vector<Item> connected_groups(const ItemRowsView& rows, Index items);

// Sets of items that many questions hold together, named as above. Two sets that up to `few`
// questions join always stay apart; others may. Rows with one key are one question.
std::vector<Item> dense_groups(const ItemRowsView& rows, std::span<const std::uint64_t> keys,
                               Index items, Index few);

}  // namespace lloe
