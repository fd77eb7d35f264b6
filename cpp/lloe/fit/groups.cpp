#include "lloe/fit/groups.h"

#include <array>
#include <numeric>
#include <unordered_set>

namespace lloe {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(Index items) : parent_(items) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  Item root(Item item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

  bool apart(Items row) {
    const Item first = root(row[0]);
    return std::ranges::any_of(row, [&](Item item) { return root(item) != first; });
  }

  void join(Items row) {
    for (const Item item : row) {
      const Item a = root(row[0]);
      const Item b = root(item);
      parent_[std::max(a, b)] = std::min(a, b);
    }
  }

  std::vector<Item> roots() && {
    for (Item& item : parent_) item = parent_[item];
    return std::move(parent_);
  }

 private:
  std::vector<Item> parent_;
};

void require_padded(const ItemRowsView& rows, Index items) {
  require(rows.rows() == 0 ||
              (rows.cols() > 0 && rows.col(0).minCoeff() >= 0 && rows.maxCoeff() < items),
          "item number out of range");
}

Items items_of(const ItemRowsView& rows, Index row) {
  const Item* first = rows.row(row).data();
  return {first, std::find_if(first, first + rows.cols(), [](Item item) { return item < 0; })};
}

}  // namespace

std::vector<Item> connected_groups(const ItemRowsView& rows, Index items) {
  require_padded(rows, items);
  DisjointSets sets(items);
  for (Index i = 0; i < rows.rows(); ++i) sets.join(items_of(rows, i));
  return std::move(sets).roots();
}

// So few questions between two sets all lie in as many spanning forests, taken one after another.
// The other questions therefore join only what is dense.
std::vector<Item> dense_groups(const ItemRowsView& rows, std::span<const std::uint64_t> keys,
                               Index items, Index few) {
  require_padded(rows, items);
  require(std::ssize(keys) == rows.rows() && few >= 0, "each row needs a key");
  std::vector<DisjointSets> forests(few, DisjointSets(items));
  DisjointSets sets(items);
  std::unordered_set<std::uint64_t> taken;
  std::vector<Index> spanning;
  std::vector<std::uint8_t> dense(items);
  for (Index i = 0; i < rows.rows(); ++i) {
    const Items row = items_of(rows, i);
    if (!sets.apart(row) || taken.contains(keys[i])) continue;
    const auto forest = std::ranges::find_if(forests, [&](auto& one) { return one.apart(row); });
    if (forest == forests.end()) {
      sets.join(row);
      for (const Item item : row) dense[item] = 1;
    } else {
      forest->join(row);
      taken.insert(keys[i]);
      spanning.push_back(i);
    }
  }
  // An item that only the forests hold goes with the first set that it meets.
  for (const Index i : spanning) {
    const Items row = items_of(rows, i);
    const auto held =
        std::ranges::find_if(row, [&](Item item) { return dense[sets.root(item)] != 0; });
    const Item home = held == row.end() ? row[0] : *held;
    for (const Item item : row) {
      if (dense[sets.root(item)] != 0) continue;
      const std::uint8_t own = dense[sets.root(home)];
      sets.join(std::array{home, item});
      dense[sets.root(home)] = own;
    }
  }
  return std::move(sets).roots();
}

}  // namespace lloe
