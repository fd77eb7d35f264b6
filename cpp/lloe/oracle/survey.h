#pragma once

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/ranking.h"

namespace lloe {

// Where an item fell among a ranking's pivots, in the terms of Search. No bound is (0, pivots).
struct Place {
  Item low, high;
};

// Searches and sorts for a built-in oracle, a block of items at a time.
//
// The oracle estimates a block's distances by a matrix product, and computes one exactly only where
// the estimate leaves an order in doubt. So the results are those of asking one question at a time,
// and they are charged as many as that takes on average. No distance leaves this class.
class Survey {
 public:
  // For searches among each viewpoint's pivots, which the oracle has looked at.
  Survey(const Oracle& oracle, Items viewpoints, std::span<const std::vector<Sighting>> pivots);

  // What the searches of one item are charged.
  [[nodiscard]] Index questions() const { return questions_; }

  // Writes a row of places for each viewpoint.
  void search(Asker& asker, Items items, Place* places) const;

  // Fills empty rankings with `options`: a row for each of them, or one row for all.
  static void sort(Asker& asker, Items members, const ItemRowsView& options,
                   std::span<Ranking> rankings);

 private:
  class Sorter;

  static void estimate(const BuiltInOracle& oracle, const Targets& targets, Items items,
                       Estimates& out);

  std::unique_ptr<Targets> viewpoints_;
  // For each viewpoint: −∞, its pivots' distances, and ∞ up to a power of two and one more.
  std::vector<std::vector<double>> distances_;
  std::vector<Item> counts_;
  Index questions_ = 0;
};

// What sorting so many items asks, at best.
inline Index sorting_questions(Index count) {
  int sign = 0;
  return static_cast<Index>(
      std::ceil(lgamma_r(static_cast<double>(count) + 1, &sign) / std::log(2.0)));
}

}  // namespace lloe
