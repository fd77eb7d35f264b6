#include "lloe/oracle/sorting.h"

#include <numeric>

#include "lloe/oracle/bisection.h"
#include "lloe/oracle/survey.h"

namespace lloe {
namespace {

// One ranking while it grows.
class Sorter {
 public:
  Sorter(const Oracle& oracle, Items members, Ranking& ranking, Items newcomers, Index allowance)
      : ranking_(ranking), viewpoint_(members[ranking.viewpoint]), allowance_(allowance) {
    ranking.for_blocks([&](Index first, Index last) {
      const Item pivot = ranking.order[first];
      pivots_.emplace_back(members[pivot], pivot);
      for (Index i = first + 1; i < last; ++i) ties_.push_back({pivot, ranking.order[i]});
    });
    waiting_.reserve(newcomers.size());
    for (const Item index : newcomers) {
      if (members[index] != viewpoint_) waiting_.emplace_back(members[index], index);
    }
    first_attempts_ = std::ssize(waiting_);
    oracle.look(viewpoint_, pivots_);
    oracle.look(viewpoint_, waiting_);
  }

  [[nodiscard]] bool searching() const { return !searches_.empty(); }

  // Starts searches for as many newcomers as have been dealt with so far.
  void admit() {
    if (pivots_.empty() && admitted_ < std::ssize(waiting_))
      pivots_.push_back(waiting_[admitted_++]);
    const Index wave = std::max(admitted_, std::ssize(pivots_));
    const Index end = admitted_ < first_attempts_ ? first_attempts_ : std::ssize(waiting_);
    may_retry_ = admitted_ < first_attempts_ && pivots_.size() < 4;
    for (const Index last = std::min(end, admitted_ + wave); admitted_ < last; ++admitted_) {
      searches_.push_back(
          {.subject = waiting_[admitted_], .high = static_cast<Item>(pivots_.size())});
    }
  }

  SearchGroup group() {
    const auto limit = search_limit(std::ssize(pivots_), 1, allowance_, std::ssize(searches_));
    for (Search& search : searches_) search.limit = limit;
    return {.viewpoint = viewpoint_, .pivots = pivots_, .searches = searches_};
  }

  // The first item to reach a gap becomes a pivot, and the others there search again around it.
  void absorb() {
    const auto size = static_cast<Item>(pivots_.size());
    gaps_.assign(size + 1, -1);
    bool any_bound = false;
    for (Item i = 0; i < std::ssize(searches_); ++i) {
      const Search& search = searches_[i];
      allowance_ -= search.asked;
      any_bound |= search.low > 0 || search.high < size;
      if (search.low != search.high) {
        keep_without_gap(search);
      } else if (gaps_[search.low] < 0) {
        gaps_[search.low] = i;
      }
    }
    merged_.clear();
    for (Item gap = 0; gap <= size; ++gap) {
      if (gaps_[gap] >= 0) {
        Search& winner = searches_[std::exchange(gaps_[gap], static_cast<Item>(merged_.size()))];
        merged_.push_back(winner.subject);
        winner.high = -1;
      }
      if (gap < size) merged_.push_back(pivots_[gap]);
    }
    pivots_.swap(merged_);
    std::erase_if(searches_, [](const Search& search) { return search.low != search.high; });
    for (Search& search : searches_) {
      search = {.subject = search.subject, .low = gaps_[search.low], .high = gaps_[search.low] + 1};
    }
    // A lone pivot that nothing compares with would block the whole ranking.
    if (!any_bound && may_retry_ && size == 1 && ties_.empty()) {
      waiting_.push_back(pivots_[0]);
      pivots_.clear();
    }
  }

  void finish() {
    std::ranges::sort(ties_);
    ranking_.order.clear();
    ranking_.tied.clear();
    for (const Sighting& pivot : pivots_) {
      ranking_.order.push_back(pivot.index);
      ranking_.tied.push_back(0);
      auto tie = std::ranges::lower_bound(ties_, std::array<Item, 2>{pivot.index, 0});
      for (; tie != ties_.end() && (*tie)[0] == pivot.index; ++tie) {
        ranking_.order.push_back((*tie)[1]);
        ranking_.tied.push_back(1);
      }
    }
  }

 private:
  void keep_without_gap(const Search& search) {
    const Item index = search.subject.index;
    if (search.tied()) {
      ties_.push_back({pivots_[search.high].index, index});
    } else if (may_retry_) {  // a longer ranking will have more pivots to offer
      waiting_.push_back(search.subject);
    } else {
      if (search.low > 0) ranking_.loose.push_back({pivots_[search.low - 1].index, index});
      if (search.high < std::ssize(pivots_)) {
        ranking_.loose.push_back({index, pivots_[search.high].index});
      }
    }
  }

  Ranking& ranking_;
  Item viewpoint_;
  Index allowance_;
  std::vector<Sighting> pivots_, merged_, waiting_;
  Index admitted_ = 0;
  Index first_attempts_ = 0;
  bool may_retry_ = false;
  std::vector<Search> searches_;
  std::vector<Item> gaps_;
  std::vector<std::array<Item, 2>> ties_;  // (pivot, item)
};

void run_sorters(Asker& asker, std::span<Sorter> sorters) {
  std::vector<SearchGroup> groups;
  do {
    for (Sorter& sorter : sorters) sorter.admit();
    if (std::ranges::none_of(sorters, &Sorter::searching)) break;
    do {
      groups.clear();
      for (Sorter& sorter : sorters) {
        if (sorter.searching()) groups.push_back(sorter.group());
      }
      bisect(asker, groups);
      for (Sorter& sorter : sorters) {
        if (sorter.searching()) sorter.absorb();
      }
    } while (!groups.empty());
    check_interrupt();
  } while (true);
  for (Sorter& sorter : sorters) sorter.finish();
}

// The candidates that are not known to lie beyond the end of a full ranking.
std::vector<Item> within_reach(Asker& asker, const Ranking& ranking, Items candidates) {
  Sighting end(ranking.order.back());
  std::vector<Sighting> seen(candidates.begin(), candidates.end());
  std::erase_if(seen, [&](const Sighting& other) { return other.item == ranking.viewpoint; });
  asker.oracle().look(ranking.viewpoint, {&end, 1});
  asker.oracle().look(ranking.viewpoint, seen);
  std::vector<Search> searches;
  searches.reserve(seen.size());
  for (const Sighting& one : seen) searches.push_back({.subject = one, .high = 1, .limit = 1});
  const SearchGroup group{
      .viewpoint = ranking.viewpoint, .pivots = {&end, 1}, .searches = searches};
  bisect(asker, {&group, 1});
  std::vector<Item> nearer;
  for (const Search& search : searches) {
    if (search.low == 0) nearer.push_back(search.subject.item);
  }
  return nearer;
}

constexpr Index kNoAllowance = std::numeric_limits<Index>::max();

}  // namespace

void extend_rankings(Asker& asker, Items members, const ItemRowsView& newcomers, Index allowance,
                     std::span<Ranking> rankings) {
  require_within(members, asker.oracle().size());
  require_within(newcomers, std::ssize(members));
  require(newcomers.rows() == 1 || newcomers.rows() == std::ssize(rankings),
          "newcomers need one row, or one for each ranking");
  for (const Ranking& ranking : rankings)
    ranking.validate(std::ssize(members), std::ssize(members));
  const auto empty = [](const Ranking& ranking) { return ranking.order.empty(); };
  if (asker.oracle().built_in() && allowance >= sorting_questions(newcomers.cols()) &&
      std::ranges::all_of(rankings, empty)) {
    Survey::sort(asker, members, newcomers, rankings);
    return;
  }
  const Index length = newcomers.cols() + 1;
  asker.for_blocks(
      std::ssize(rankings), 1024 / length, (Index{1} << 20) / length, [&](Index first, Index last) {
        std::vector<Sorter> sorters;
        sorters.reserve(last - first);
        for (Index i = first; i < last; ++i) {
          const Items row(newcomers.row(newcomers.rows() == 1 ? 0 : i).data(), newcomers.cols());
          sorters.emplace_back(asker.oracle(), members, rankings[i], row, allowance);
        }
        run_sorters(asker, sorters);
      });
}

Rankings rank_nearest(Asker& asker, Items viewpoints, Index count) {
  const Index size = asker.oracle().size();
  require_within(viewpoints, size);
  require(count >= 1, "at least one neighbour is needed");
  std::vector<Item> everyone(size);
  std::iota(everyone.begin(), everyone.end(), 0);
  Rankings nearest{std::vector<Ranking>(viewpoints.size())};
  for (size_t i = 0; i < viewpoints.size(); ++i) nearest.all[i].viewpoint = viewpoints[i];
  // A block of viewpoints meets each stretch of items while it is in the cache, unless a viewpoint
  // is costly to return to.
  const Index longest = asker.oracle().costly_viewpoints() ? size : 2048;
  asker.for_blocks(
      std::ssize(viewpoints), longest == size ? 1 : 16, 256, [&](Index first, Index last) {
        for (Index done = 0; done < size;) {
          const Index stretch = std::min({size - done, std::max(4 * count, 3 * done), longest});
          const Items candidates = Items(everyone).subspan(done, stretch);
          done += stretch;
          const auto block = std::span(nearest.all).subspan(first, last - first);
          std::vector<Sorter> sorters;
          sorters.reserve(block.size());
          for (Ranking& ranking : block) {
            std::vector<Item> fresh = std::ssize(ranking.order) < count
                                          ? std::vector<Item>(candidates.begin(), candidates.end())
                                          : within_reach(asker, ranking, candidates);
            // Items may well be stored in order of distance.
            std::ranges::sort(fresh, {}, [](Item item) { return scramble(item); });
            sorters.emplace_back(asker.oracle(), everyone, ranking, fresh, kNoAllowance);
          }
          run_sorters(asker, sorters);
          for (Ranking& ranking : block) {
            ranking.order.resize(std::min(count, std::ssize(ranking.order)));
            ranking.tied.resize(ranking.order.size());
            ranking.loose.clear();
          }
        }
      });
  return nearest;
}

}  // namespace lloe
