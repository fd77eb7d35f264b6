#pragma once

#include <atomic>
#include <cmath>
#include <limits>
#include <memory>

#include "lloe/support/parallel.h"
#include "lloe/support/random.h"
#include "lloe/support/recycled.h"
#include "lloe/support/types.h"

namespace lloe {

// Is `first` or `second` nearer to `viewpoint`?
struct Question {
  Item viewpoint, first, second;

  // The same for both orders of the options.
  [[nodiscard]] std::uint64_t hash() const {
    const auto low = static_cast<std::uint64_t>(std::min(first, second));
    const auto high = static_cast<std::uint64_t>(std::max(first, second));
    return scramble(scramble(low << 32U | high) + static_cast<std::uint64_t>(viewpoint));
  }
};

enum class Answer : std::int8_t { kFirst = -1, kEqual = 0, kSecond = 1, kUnknown = 2 };

// An item as seen from a viewpoint. A built-in oracle leaves the distance here, so that it is
// computed once; nothing else can read it, only compare it.
class Sighting {
 public:
  Sighting() = default;
  explicit Sighting(Item item, Item index = 0) : item(item), index(index) {}

  Item item = 0;
  Item index = 0;  // the caller's own number for it

  friend Answer compare(const Sighting& first, const Sighting& second) {
    const double a = first.distance_;
    const double b = second.distance_;
    const int sign = static_cast<int>(a > b) - static_cast<int>(a < b);
    if (sign != 0) [[likely]] {
      return static_cast<Answer>(sign);
    }
    return a == b && !std::isinf(a) ? Answer::kEqual : Answer::kUnknown;
  }

 private:
  friend class BuiltInOracle;
  double distance_ = 0;
};

class Oracle {
 public:
  explicit Oracle(Index size) : size_(size) {
    require(size >= 0 && size <= std::numeric_limits<Item>::max(), "too many items");
  }
  virtual ~Oracle() = default;

  [[nodiscard]] Index size() const { return size_; }

  // A built-in oracle serves many threads at once, and its sightings can be compared. Any other is
  // asked in large batches on the calling thread.
  [[nodiscard]] virtual bool built_in() const { return false; }
  virtual void ask(std::span<const Question> questions, std::span<Answer> answers) const = 0;
  virtual void look(Item /*viewpoint*/, std::span<Sighting> /*sightings*/) const {}

  // Whether a new viewpoint costs about as much as looking at every item from it.
  [[nodiscard]] virtual bool costly_viewpoints() const { return false; }
  // A hint that many questions will involve these items.
  virtual void expect(Items /*items*/) const {}

 private:
  Index size_;
};

// Items that many others will be measured against. An oracle may keep more about them.
struct Targets {
  Targets(Items items, bool are_viewpoints)
      : items(items.begin(), items.end()), slack(items.size()), are_viewpoints(are_viewpoints) {}
  virtual ~Targets() = default;

  std::vector<Item> items;
  std::vector<double> slack;
  bool are_viewpoints;  // or else the others are
};

// Distances with a row for each item and a column for each target. An entry is off by at most its
// row's slack plus its target's.
struct Estimates {
  Index stride = 0;
  Recycled<double, Estimates> values;
  std::vector<double> slack;

  double* row(Index item) { return values.data() + item * stride; }
};

class BuiltInOracle : public Oracle {
 public:
  using Oracle::Oracle;
  [[nodiscard]] bool built_in() const final { return true; }
  void ask(std::span<const Question> questions, std::span<Answer> answers) const override;

 protected:
  // Only its order leaves a Survey.
  friend class Survey;

  [[nodiscard]] virtual std::unique_ptr<Targets> prepare(Items items, bool are_viewpoints) const {
    return std::make_unique<Targets>(items, are_viewpoints);
  }
  // `targets` may come from another oracle that has the same first items. `out` comes sized.
  virtual void estimate(const Targets& targets, Items items, Estimates& out) const;

  static double distance(const Sighting& sighting) { return sighting.distance_; }

  // A hint that the item will be looked at next.
  virtual void prefetch(Item /*item*/) const {}

  // Any increasing function of the distance; NaN if unknown.
  static void record(Sighting& sighting, double distance) { sighting.distance_ = distance; }
};

// One call's access to an oracle: counts its questions and enforces its cap.
class Asker {
 public:
  Asker(const Oracle& oracle, std::int64_t cap) : oracle_(oracle), cap_(cap) {}

  [[nodiscard]] const Oracle& oracle() const { return oracle_; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  // Whether the oracle's similarity bottoms out, so that a tie means that both are out of range.
  bool saturates = false;

  // Stages keep within their shares of a budget, so a throw from here is a fault of ours.
  void charge(std::int64_t questions);

  // Shows the two options in an order that depends on the question alone, and not on which of them
  // we expect to win, since a judge may favour the first.
  void ask(std::span<const Question> questions, std::span<Answer> answers);
  void ask_as_given(std::span<const Question> questions, std::span<Answer> answers);

  // Runs task(first, last): in parallel over blocks that fit the cache for a built-in oracle, and
  // otherwise in turn over blocks that make large batches.
  template <class Task>
  void for_blocks(Index count, Index small, Index large, const Task& task) const {
    if (oracle_.built_in()) {
      parallel_blocks(count, std::max<Index>(small, 1), task);
      return;
    }
    large = std::max<Index>(large, 1);
    for (Index first = 0; first < count; first += large) {
      task(first, std::min(count, first + large));
    }
  }

 private:
  const Oracle& oracle_;
  std::int64_t cap_;
  std::atomic<std::int64_t> count_ = 0;
};

}  // namespace lloe
