#include "lloe/placement/shell_collection.h"

#include "lloe/oracle/bisection.h"

namespace lloe {

namespace {

// A search that stopped short of any outer bound says too little to count.
Index is_shell(Place place, Item pivots) {
  return static_cast<Index>(place.high < pivots) |
         static_cast<Index>(place.low == place.high && place.low > 0);
}

}  // namespace

ShellCollector::ShellCollector(const Oracle& oracle, std::vector<Item> anchors,
                               std::vector<std::vector<Sighting>> pivots, Index shells)
    : viewpoints_(std::move(anchors)), pivots_(std::move(pivots)), shells_(shells) {
  oracle.expect(viewpoints_);
  parallel_for(std::ssize(pivots_), [&](Index a) { oracle.look(viewpoints_[a], pivots_[a]); });
  for (const auto& own : pivots_) longest_ = std::max(longest_, std::ssize(own));
  if (oracle.built_in())
    survey_.emplace(oracle, Items(viewpoints_).first(shells), std::span(pivots_).first(shells));
}

void ShellCollector::collect(Asker& asker, Items items, const CollectOptions& options,
                             Places& places) const {
  const Index count = std::ssize(items);
  places.all.resize(std::max<size_t>(places.all.size(), count * anchors()));
  std::vector<Item>& used = places.used;
  used.assign(count, 0);
  std::vector<Index> missing(count, shells_);
  std::vector<Index> allowance(count, options.allowance);
  if (survey_ && options.votes == 1 && options.allowance >= survey_->questions()) {
    survey_->search(asker, items, places.all.data());
    used.assign(count, static_cast<Item>(shells_));
    if (shells_ == anchors()) return;
    allowance.assign(count, options.allowance - survey_->questions());
    for (Index a = 0; a < shells_; ++a) {
      for (Index i = 0; i < count; ++i) missing[i] -= is_shell(places.at(a, i), pivots(a));
    }
  }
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
    if (total == 0) return;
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
        *next++ = {.subject = one, .high = pivots(a), .limit = limits[one.index]};
      }
    }
    bisect(asker, groups, options.votes);
    for (size_t g = 0; g < groups.size(); ++g) {
      const Index a = first_anchor + static_cast<Index>(g);
      for (const Search& search : groups[g].searches) {
        const Item i = search.subject.index;
        places.all[a * count + i] = {.low = search.low, .high = search.high};
        missing[i] -= is_shell(places.at(a, i), pivots(a));
        allowance[i] -= search.asked;
      }
    }
    std::ranges::transform(end, used.begin(), [](Index last) { return static_cast<Item>(last); });
  }
}

}  // namespace lloe
