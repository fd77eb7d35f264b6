#pragma once

#include <numeric>

#include "lloe/support/types.h"

namespace lloe {

// For each item, the least item that a chain of comparisons joins it to.
inline std::vector<Item> connected_groups(const ItemRowsView& rows, Index items) {
  require_within(rows, items);
  std::vector<Item> parent(items);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](Item item) {
    while (parent[item] != item) item = parent[item] = parent[parent[item]];
    return item;
  };
  for (const auto row : rows.rowwise()) {
    for (const Item item : row) {
      const Item a = root(row[0]);
      const Item b = root(item);
      parent[std::max(a, b)] = std::min(a, b);
    }
  }
  for (Item& item : parent) item = parent[item];
  return parent;
}

}  // namespace lloe
