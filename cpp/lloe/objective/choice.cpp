#include "lloe/objective/choice.h"

namespace lloe {

Choice::Choice(const ComparisonList& list)
    : picks_(list.picks), sign_(list.form == Form::kOdd ? -1 : 1) {
  const Index width = list.rows.cols();
  if (list.form == Form::kPairs) {
    pairs_ = {{0, 1, 0, -1}, {2, 3, 1, -1}};
  } else if (list.form == Form::kRanking) {
    for (Index k = 1; k < width; ++k) pairs_.push_back({0, k, k - 1, -1});
  } else {
    for (Index a = 0; a < width; ++a) {
      for (Index b = a + 1; b < width; ++b) pairs_.push_back({a, b, a, b});
    }
  }
  squares.assign(pairs_.size(), Pack::Zero());
  slopes = squares;
  costs.assign(pairs_.back().other_option < 0 ? pairs_.size() : width, Pack::Zero());
  shares_.resize(costs.size() * std::max<Index>(-picks_, 1));
  sums_.resize(costs.size());
}

void Choice::price(const LossOptions& options) {
  std::ranges::fill(costs, Pack::Zero());
  for (size_t p = 0; p < pairs_.size(); ++p) {
    const auto [cost, slope] = pair_cost(options, squares[p]);
    slopes[p] = slope;
    costs[pairs_[p].option] += sign_ * cost;
    if (pairs_[p].other_option >= 0) costs[pairs_[p].other_option] += sign_ * cost;
  }
}

void Choice::chain(const Pack& weights) {
  for (size_t p = 0; p < pairs_.size(); ++p) {
    Pack derivative = costs[pairs_[p].option];
    if (pairs_[p].other_option >= 0) derivative += costs[pairs_[p].other_option];
    slopes[p] *= sign_ * weights * derivative;
  }
}

Pack Choice::loss() { return picks_ > 0 ? in_order() : in_no_order(); }

// Each option is set against the soft minimum of those after it, which makes a binary choice.
Pack Choice::in_order() {
  const Index last = std::ssize(costs) - 1;
  Pack total = Pack::Zero();
  Pack rest = costs[last];
  for (Index k = last - 1; k >= 0; --k) {
    const auto [value, share] = losses::log_loss(costs[k] - rest, 0);
    if (k < picks_) total += value;
    rest = costs[k] - value;
    shares_[k] = share;
  }
  Pack by_rest = Pack::Zero();
  for (Index k = 0; k < last; ++k) {
    const Pack by_excess = (static_cast<float>(k < picks_) - by_rest) * shares_[k];
    costs[k] = by_rest + by_excess;
    by_rest = -by_excess;
  }
  costs[last] = by_rest;
  return total;
}

// A set is a path that takes or skips each option in turn. After m options taken and r skipped,
// sums_[r] is the soft minimum of the paths' costs.
Pack Choice::in_no_order() {
  const Index taken = -picks_;
  const Index skipped = std::ssize(costs) - taken;
  std::fill_n(sums_.begin(), skipped + 1, Pack::Zero());
  for (Index m = 0; m < taken; ++m) {
    sums_[0] += costs[m];
    for (Index r = 1; r <= skipped; ++r) {
      const Pack taking = sums_[r] + costs[m + r];
      const auto [value, share] = losses::log_loss(taking - sums_[r - 1], 0);
      sums_[r] = taking - value;
      shares_[m * skipped + r - 1] = share;
    }
  }
  Pack total = sums_[0] - sums_[skipped];
  // Backwards, the sums become the probability that a path passes there.
  std::fill_n(sums_.begin(), skipped, Pack::Zero());
  sums_[skipped].setOnes();
  for (Index k = 0; k < std::ssize(costs); ++k) costs[k].setConstant(static_cast<float>(k < taken));
  for (Index m = taken - 1; m >= 0; --m) {
    for (Index r = skipped; r > 0; --r) {
      const Pack skipping = sums_[r] * shares_[m * skipped + r - 1];
      sums_[r - 1] += skipping;
      sums_[r] -= skipping;
      costs[m + r] -= sums_[r];
    }
    costs[m] -= sums_[0];
  }
  return total;
}

}  // namespace lloe
