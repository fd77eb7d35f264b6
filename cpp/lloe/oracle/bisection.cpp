#include "lloe/oracle/bisection.h"

namespace lloe {
namespace {

// Pivots without an answer that end a search.
constexpr int kMostUnanswered = 6;

bool is_open(const Search& search) {
  return search.low < search.high && search.asked < search.limit;
}

Item middle(const Search& search) { return search.low + ((search.high - search.low - 1) >> 1); }

// The middle, then its neighbours on alternate sides.
Item next_pivot(const Search& search) {
  if (search.tries == 0) [[likely]] {
    return middle(search);
  }
  return middle(search) + (search.tries % 2 == 1 ? (search.tries + 1) / 2 : -search.tries / 2);
}

[[gnu::noinline]] void take_uncertain(Search& search, Item pivot, Answer answer, int votes) {
  if (answer == Answer::kEqual) {
    search.low = pivot + 1;
    search.high = pivot;
    return;
  }
  ++search.tries;
  if (answer == Answer::kFirst) --search.lead;
  if (answer == Answer::kSecond) ++search.lead;
  if (std::abs(search.lead) >= votes) {
    // Keep every pivot that voted inside the range: this is what widens the shell.
    const Item centre = middle(search);
    if (search.lead < 0) search.high = centre + search.tries / 2;
    if (search.lead > 0) search.low = centre - (search.tries - 1) / 2 + 1;
    search.tries = search.lead = 0;
  } else if (search.tries >= std::min(search.high - search.low, kMostUnanswered * votes)) {
    search.limit = search.asked;
  }
}

inline void take(Search& search, Item pivot, Answer answer, int votes) {
  ++search.asked;
  const int sign = static_cast<int>(answer);
  if (votes > 1 || (sign & 1) == 0) [[unlikely]] {
    take_uncertain(search, pivot, answer, votes);
    return;
  }
  // A mask, because a branch here would be mispredicted half the time.
  const int nearer = sign >> 1;
  search.high += (pivot - search.high) & nearer;
  search.low += (pivot + 1 - search.low) & ~nearer;
  search.tries = 0;
}

// Runs step(search, pivot) once for each open search and returns their number.
template <class Step>
Index for_open_searches(const SearchGroup& group, const Step& step) {
  Index count = 0;
  for (Search& search : group.searches) {
    if (!is_open(search)) continue;
    step(search, next_pivot(search));
    ++count;
  }
  return count;
}

void bisect_sightings(Asker& asker, std::span<const SearchGroup> groups, int votes) {
  Index total = 0;
  for (const SearchGroup& group : groups) {
    const Sighting* pivots = group.pivots.data();
    // Read in order, the pivots reach the cache far sooner than a search would fetch them.
    if (16 * group.searches.size() > group.pivots.size()) {
      for (size_t i = 0; i < group.pivots.size(); i += 4) __builtin_prefetch(pivots + i);
    }
    const Answer tie = asker.saturates ? Answer::kUnknown : Answer::kEqual;
    const auto step = [pivots, votes, tie](Search& search, Item pivot) {
      const Answer answer = compare(search.subject, pivots[pivot]);
      take(search, pivot, answer == Answer::kEqual ? tie : answer, votes);
    };
    while (const Index count = for_open_searches(group, step)) total += count;
  }
  asker.charge(total);
}

void bisect_in_batches(Asker& asker, std::span<const SearchGroup> groups, int votes) {
  size_t searches = 0;
  for (const SearchGroup& group : groups) searches += group.searches.size();
  std::vector<Question> questions(searches);
  std::vector<Answer> answers(searches);
  while (true) {
    size_t count = 0;
    for (const SearchGroup& group : groups) {
      for_open_searches(group, [&](const Search& search, Item pivot) {
        questions[count++] = {.viewpoint = group.viewpoint,
                              .first = search.subject.item,
                              .second = group.pivots[pivot].item};
      });
    }
    if (count == 0) return;
    asker.ask(std::span(questions).first(count), std::span(answers).first(count));
    const Answer* answer = answers.data();
    for (const SearchGroup& group : groups) {
      for_open_searches(group,
                        [&](Search& search, Item pivot) { take(search, pivot, *answer++, votes); });
    }
  }
}

}  // namespace

void bisect(Asker& asker, std::span<const SearchGroup> groups, int votes) {
  if (asker.oracle().built_in()) {
    bisect_sightings(asker, groups, votes);
  } else {
    bisect_in_batches(asker, groups, votes);
  }
}

}  // namespace lloe
