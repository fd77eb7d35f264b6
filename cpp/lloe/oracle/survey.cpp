#include "lloe/oracle/survey.h"

#include <bit>

#include "lloe/support/panel_product.h"
#include "lloe/support/radix_sort.h"

namespace lloe {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

const BuiltInOracle& built_in(const Oracle& oracle) {
  return dynamic_cast<const BuiltInOracle&>(oracle);
}

Place exact_place(const double* pivots, Item count, double distance, bool saturates) {
  if (std::isnan(distance)) return {.low = 0, .high = count};
  const auto below = static_cast<Item>(std::lower_bound(pivots, pivots + count, distance) - pivots);
  if (below == count || pivots[below] != distance) return {.low = below, .high = below};
  const bool out_of_range = std::isinf(distance) || (saturates && below == count - 1);
  return out_of_range ? Place{.low = below, .high = count} : Place{.low = below + 1, .high = below};
}

}  // namespace

void Survey::estimate(const BuiltInOracle& oracle, const Targets& targets, Items items,
                      Estimates& out) {
  out.stride = panel_stride(std::ssize(targets.items));
  out.values.resize(std::max(out.values.size(), items.size() * out.stride));
  out.slack.assign(items.size(), 0);
  oracle.estimate(targets, items, out);
}

Survey::Survey(const Oracle& oracle, Items viewpoints,
               std::span<const std::vector<Sighting>> pivots)
    : viewpoints_(built_in(oracle).prepare(viewpoints, true)) {
  double steps = 0;
  for (const auto& own : pivots) {
    auto& distances = distances_.emplace_back(1, -kInfinity);
    for (const Sighting& pivot : own) {
      const double distance = BuiltInOracle::distance(pivot);
      distances.push_back(std::isnan(distance) ? distances.back() : distance);
    }
    // A ranking that came from another oracle may be a little out of order under this one.
    std::ranges::sort(distances);
    distances.resize(std::bit_ceil(distances.size()) + 1, kInfinity);
    counts_.push_back(static_cast<Item>(own.size()));
    steps += std::log2(static_cast<double>(own.size()) + 1);
  }
  questions_ = static_cast<Index>(std::ceil(steps));
}

void Survey::search(Asker& asker, Items items, Place* places) const {
  const BuiltInOracle& oracle = built_in(asker.oracle());
  const Index count = std::ssize(items);
  asker.charge(count * questions_);
  Estimates estimates;
  estimate(oracle, *viewpoints_, items, estimates);
  for (Index v = 0; v < std::ssize(distances_); ++v, places += count) {
    const double* pivots = distances_[v].data();
    const Index top = (std::ssize(distances_[v]) - 1) / 2;
    // Several searches at once and without branches, so that their loads overlap.
    const auto search_some = [&]<int Count>(Index first) {
      for (; first + Count <= count; first += Count) {
        std::array<double, Count> values{};
        std::array<const double*, Count> at{};
#pragma GCC unroll 8
        for (int k = 0; k < Count; ++k) {
          values[k] = estimates.row(first + k)[v];
          at[k] = pivots;
        }
        for (Index step = top; step > 0; step /= 2) {
#pragma GCC unroll 8
          for (int k = 0; k < Count; ++k) at[k] = at[k][step] < values[k] ? at[k] + step : at[k];
        }
#pragma GCC unroll 8
        for (int k = 0; k < Count; ++k) {
          const Index i = first + k;
          const auto below = static_cast<Item>(at[k] - pivots);
          const double slack = estimates.slack[i] + viewpoints_->slack[v];
          places[i] = {.low = below, .high = below};
          if (at[k][0] + slack < values[k] && values[k] + slack < at[k][1]) [[likely]] {
            continue;
          }
          Sighting exact(items[i]);
          if (slack > 0) oracle.look(viewpoints_->items[v], {&exact, 1});
          places[i] =
              exact_place(pivots + 1, counts_[v],
                          slack > 0 ? BuiltInOracle::distance(exact) : values[k], asker.saturates);
        }
      }
      return first;
    };
    search_some.operator()<1>(search_some.operator()<8>(0));
  }
}

// One thread's buffers for sorting.
class Survey::Sorter {
 public:
  Sorter(Asker& asker, Items members)
      : asker_(asker), oracle_(built_in(asker.oracle())), members_(members) {}

  void sort_exactly(Items options, Ranking& ranking) {
    seen_.clear();
    for (const Item index : options) {
      oracle_.prefetch(members_[index]);
      if (members_[index] != members_[ranking.viewpoint])
        seen_.emplace_back(members_[index], index);
    }
    asker_.charge(sorting_questions(std::ssize(seen_)));
    oracle_.look(members_[ranking.viewpoint], seen_);
    std::erase_if(seen_,
                  [](const Sighting& one) { return std::isnan(BuiltInOracle::distance(one)); });
    sort_seen(seen_);
    write(ranking);
  }

  void sort_estimates(Items options, const Targets& targets, const double* values, double slack,
                      Ranking& ranking) {
    const Item viewpoint = members_[ranking.viewpoint];
    double least = kInfinity;
    for (size_t k = 0; k < options.size(); ++k) least = std::min(least, values[k]);
    keys_.clear();
    for (Item k = 0; k < std::ssize(options); ++k) {
      if (targets.items[k] == viewpoint || std::isnan(values[k])) continue;
      keys_.push_back({values[k] > least ? static_cast<float>(values[k] - least) : 0.0F, k});
    }
    asker_.charge(sorting_questions(std::ssize(options) - 1));
    radix_sort(keys_, spare_, &Key::value);
    seen_.resize(keys_.size());
    const auto doubt = [&](Item k) { return slack + targets.slack[k]; };
    for (size_t first = 0, last = 0; first < keys_.size(); first = last) {
      // A run of entries whose order the keys leave open.
      double reach = -kInfinity;
      bool rough = false;
      for (; last < keys_.size(); ++last) {
        const Item k = keys_[last].option;
        if (last > first && values[k] - doubt(k) > reach &&
            keys_[last].value > keys_[last - 1].value)
          break;
        reach = std::max(reach, values[k] + doubt(k));
        rough |= doubt(k) > 0;
        seen_[last] = Sighting(targets.items[k], options[k]);
        BuiltInOracle::record(seen_[last], values[k]);
      }
      if (last - first == 1) continue;
      const auto run = std::span(seen_).subspan(first, last - first);
      if (rough) oracle_.look(viewpoint, run);
      sort_seen(run);
    }
    write(ranking);
  }

 private:
  struct Key {
    float value;
    Item option;
  };

  static void sort_seen(std::span<Sighting> seen) {
    const auto nearer = [](const Sighting& a, const Sighting& b) {
      return BuiltInOracle::distance(a) < BuiltInOracle::distance(b);
    };
    if (std::ranges::is_sorted(seen, nearer)) return;
    std::ranges::sort(seen, [&](const Sighting& a, const Sighting& b) {
      return nearer(a, b) || (!nearer(b, a) && a.index < b.index);
    });
  }

  // As in a sort by questions, one item that is out of range ends the order and the rest are loose.
  void write(Ranking& ranking) const {
    if (seen_.empty()) return;
    const double farthest = BuiltInOracle::distance(seen_.back());
    const bool limited = std::isinf(farthest) || asker_.saturates;
    ranking.order.reserve(seen_.size());
    ranking.tied.reserve(seen_.size());
    double before = -kInfinity;
    for (const Sighting& one : seen_) {
      const double distance = BuiltInOracle::distance(one);
      if (!(limited && before == farthest)) {
        ranking.order.push_back(one.index);
        ranking.tied.push_back(static_cast<std::uint8_t>(distance == before));
      } else if (ranking.order.size() > 1) {
        ranking.loose.push_back({ranking.order[ranking.order.size() - 2], one.index});
      }
      before = distance;
    }
  }

  Asker& asker_;
  const BuiltInOracle& oracle_;
  Items members_;
  std::vector<Sighting> seen_;
  std::vector<Key> keys_, spare_;
};

void Survey::sort(Asker& asker, Items members, const ItemRowsView& options,
                  std::span<Ranking> rankings) {
  const BuiltInOracle& oracle = built_in(asker.oracle());
  const auto row = [&](Index i) { return Items(options.row(i).data(), options.cols()); };
  std::unique_ptr<Targets> targets;
  if (options.rows() == 1) {
    std::vector<Item> items;
    for (const Item index : row(0)) items.push_back(members[index]);
    targets = oracle.prepare(items, false);
  }
  const Index block =
      std::clamp<Index>(65536 / (options.cols() + 1), 1, oracle.costly_viewpoints() ? 16 : 32);
  parallel_blocks(std::ssize(rankings), block, [&](Index first, Index last) {
    Sorter sorter(asker, members);
    Estimates estimates;
    if (targets) {
      std::vector<Item> viewpoints;
      for (Index i = first; i < last; ++i) viewpoints.push_back(members[rankings[i].viewpoint]);
      estimate(oracle, *targets, viewpoints, estimates);
    }
    for (Index i = first; i < last; ++i) {
      if (targets) {
        sorter.sort_estimates(row(0), *targets, estimates.row(i - first),
                              estimates.slack[i - first], rankings[i]);
      } else {
        sorter.sort_exactly(row(i), rankings[i]);
      }
    }
  });
}

}  // namespace lloe
