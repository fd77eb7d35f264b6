#include "lloe/placement/shell_collection.h"

#include "lloe/oracle/bisection.h"

namespace lloe {

ShellCollector::ShellCollector(const Oracle& oracle, Items members, const Rankings& anchors)
    : pivots_(anchors.all.size()) {
  require_within(members, oracle.size());
  anchors.validate(std::ssize(members), std::ssize(members));
  for (const Ranking& ranking : anchors.all) viewpoints_.push_back(members[ranking.viewpoint]);
  oracle.expect(viewpoints_);
  parallel_for(std::ssize(pivots_), [&](Index a) {
    const Ranking& ranking = anchors.all[a];
    ranking.for_blocks(
        [&](Index first, Index) { pivots_[a].emplace_back(members[ranking.order[first]]); });
    oracle.look(viewpoints_[a], pivots_[a]);
  });
  for (const auto& pivots : pivots_) longest_ = std::max(longest_, std::ssize(pivots));
}

std::vector<Item> ShellCollector::collect(Asker& asker, Items items, const CollectOptions& options,
                                          std::vector<Place>& places) const {
  const Index count = std::ssize(items);
  places.resize(count * anchors());
  std::vector<Item> used(count, 0);
  std::vector<Index> missing(count, options.shells);
  std::vector<Index> allowance(count, options.allowance);
  std::vector<Index> end(count);
  std::vector<std::int16_t> limits(count);
  std::vector<Sighting> seen;
  Recycled<Search> searches;
  std::vector<SearchGroup> groups;
  while (true) {
    // Each item takes as many further anchors as it lacks shells.
    Index total = 0;
    for (Index i = 0; i < count; ++i) {
      end[i] = allowance[i] > 0 ? std::min(used[i] + missing[i], anchors()) : used[i];
      if (end[i] == used[i]) continue;
      limits[i] = search_limit(longest_, options.votes, allowance[i], end[i] - used[i]);
      total += end[i] - used[i];
    }
    if (total == 0) return used;
    searches.resize(total);
    groups.clear();
    Search* next = searches.data();
    const Index first_anchor = std::ranges::min(used);
    const Index last_anchor = std::ranges::max(end);
    for (Index a = first_anchor; a < last_anchor; ++a) {
      seen.clear();
      for (Item i = 0; i < count; ++i) {
        if (used[i] <= a && a < end[i]) seen.emplace_back(items[i], i);
      }
      asker.oracle().look(viewpoints_[a], seen);
      groups.push_back(
          {.viewpoint = viewpoints_[a], .pivots = pivots_[a], .searches = {next, seen.size()}});
      for (const Sighting& one : seen) {
        *next++ = {.subject = one, .high = blocks(a), .limit = limits[one.index]};
      }
    }
    bisect(asker, groups, options.votes);
    for (size_t g = 0; g < groups.size(); ++g) {
      const Index a = first_anchor + static_cast<Index>(g);
      for (const Search& search : groups[g].searches) {
        const Item i = search.subject.index;
        places[i * anchors() + a] = {.low = search.low, .high = search.high};
        // A search that stopped short of any outer bound says too little to count.
        missing[i] -= static_cast<Index>(search.high < blocks(a) ||
                                         (search.low == search.high && search.low > 0));
        allowance[i] -= search.asked;
      }
    }
    std::ranges::transform(end, used.begin(), [](Index last) { return static_cast<Item>(last); });
  }
}

}  // namespace lloe
