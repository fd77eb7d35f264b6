#pragma once

#include <optional>

#include "lloe/oracle/survey.h"

namespace lloe {

struct CollectOptions {
  int votes = 1;        // above one, the noise-tolerant search
  Index allowance = 0;  // questions for each item
};

// Where a block of items fell in the anchors' rankings.
struct Places {
  Recycled<Place> all;     // a row for each anchor
  std::vector<Item> used;  // how many anchors each item went through

  [[nodiscard]] Index items() const { return std::ssize(used); }
  [[nodiscard]] Place at(Index anchor, Index item) const { return all[anchor * items() + item]; }
};

// Finds shells by binary search of the anchors' rankings.
class ShellCollector {
 public:
  // Each anchor's pivots are items of the oracle, nearest first. An item wants so many `shells`.
  ShellCollector(const Oracle& oracle, std::vector<Item> anchors,
                 std::vector<std::vector<Sighting>> pivots, Index shells);

  [[nodiscard]] Index anchors() const { return std::ssize(pivots_); }

  // An anchor that gives an item no bound is passed over for the next one.
  void collect(Asker& asker, Items items, const CollectOptions& options, Places& places) const;

 private:
  [[nodiscard]] Item pivots(Index anchor) const {
    return static_cast<Item>(pivots_[anchor].size());
  }

  std::vector<Item> viewpoints_;
  std::vector<std::vector<Sighting>> pivots_;
  Index shells_, longest_ = 0;
  std::optional<Survey> survey_;  // of the first `shells_` anchors, for a built-in oracle
};

}  // namespace lloe
