#pragma once

#include "lloe/objective/comparison_list.h"
#include "lloe/objective/losses.h"

namespace lloe {

// The likelihood of a pack of answers of one form. Each option has a cost, made of the distances of
// some pairs, and is picked with a probability in proportion to exp(−cost). A ranking is a series
// of such picks (Plackett-Luce), and picks in no order are one pick among all sets of that size.
class Choice {
 public:
  // Two columns of a row, and the one or two options whose cost has their distance.
  struct Pair {
    Index first, second, option, other_option;
  };

  explicit Choice(const ComparisonList& list);

  [[nodiscard]] const std::vector<Pair>& pairs() const { return pairs_; }

  // From the squares to the costs.
  void price(const LossOptions& options);
  // Returns −log of each answer's probability, and turns the costs into its derivatives.
  Pack loss();
  // From those to the derivatives against the squares, which become the slopes.
  void chain(const Pack& weights);

  std::vector<Pack> squares, slopes;  // for each pair
  std::vector<Pack> costs;            // for each option

 private:
  Pack in_order();
  Pack in_no_order();

  std::vector<Pair> pairs_;
  Index picks_;
  float sign_;
  std::vector<Pack> shares_, sums_;
};

}  // namespace lloe
