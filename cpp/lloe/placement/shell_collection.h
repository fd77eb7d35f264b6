#pragma once

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/ranking.h"

namespace lloe {

// Where an item fell in an anchor's ranking, in the terms of Search. No bound is (0, blocks).
struct Place {
  Item low, high;
};

struct CollectOptions {
  Index shells = 0;     // wanted for each item
  int votes = 1;        // above one, the noise-tolerant search
  Index allowance = 0;  // questions for each item
};

// A buffer that a thread keeps between blocks. Where malloc returns large blocks to the system at
// once, as on Dask's workers, fresh pages would cost a third of the time.
template <class T>
class Recycled : public std::vector<T> {
 public:
  Recycled() { this->swap(spare()); }
  ~Recycled() { this->swap(spare()); }
  Recycled(const Recycled&) = delete;
  Recycled& operator=(const Recycled&) = delete;

 private:
  static std::vector<T>& spare() {
    thread_local std::vector<T> kept;
    return kept;
  }
};

// Finds shells by binary search of the anchors' rankings.
class ShellCollector {
 public:
  // `members` are the reference's items, which the rankings index.
  ShellCollector(const Oracle& oracle, Items members, const Rankings& anchors);

  [[nodiscard]] Index anchors() const { return std::ssize(pivots_); }
  [[nodiscard]] Item blocks(Index anchor) const {
    return static_cast<Item>(pivots_[anchor].size());
  }

  // Fills a row of `anchors()` places for each item. An anchor that gives an item no bound is
  // passed over for the next one. Returns how many anchors each item went through.
  std::vector<Item> collect(Asker& asker, Items items, const CollectOptions& options,
                            std::vector<Place>& places) const;

 private:
  std::vector<Item> viewpoints_;
  std::vector<std::vector<Sighting>> pivots_;
  Index longest_ = 0;
};

}  // namespace lloe
