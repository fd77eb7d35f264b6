#include "lloe/oracle/graph_oracle.h"

#include <array>
#include <numeric>
#include <queue>

namespace lloe {
namespace {

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// Edge lengths as whole multiples of a tiny unit. Their sums are exact, so a path has one length
// whichever end it is measured from.
using Exact = unsigned __int128;

// Equal edges need only be counted, which a breadth-first search does.
struct Hops {
  using Length = std::uint32_t;
  Hops(const SparseRows& edges, double max_depth)
      : limit(static_cast<Length>(std::min(max_depth / edges.values[0] * (1 + 1e-12), 0x1p31))) {}
  [[nodiscard]] double real(Length length) const { return length; }
  Length limit;
};

struct Weights {
  using Length = Exact;
  Weights(const SparseRows& edges, double max_depth) {
    double longest = 1e-250;
    for (const double value : edges.values) {
      if (value <= max_depth) longest = std::max(longest, value);
    }
    // A path has fewer than 2³¹ edges, so its length stays below 2¹²⁷ units.
    unit = std::ldexp(1.0, std::ilogb(longest) - 94);
    const auto whole = [&](double value) {
      return static_cast<Exact>(std::min(value / unit, 0x1p126));
    };
    for (const double value : edges.values) lengths.push_back(whole(value));
    limit = whole(max_depth * (1 + 1e-12));
  }
  [[nodiscard]] Length edge(Index entry) const { return lengths[entry]; }
  [[nodiscard]] double real(Length length) const { return static_cast<double>(length) * unit; }
  double unit;
  std::vector<Length> lengths;
  Length limit;
};

// Path lengths from one source, found only as far out as they are asked for.
template <class Measure>
class PathSearch {
  using Length = Measure::Length;
  static constexpr bool kBreadthFirst = std::is_same_v<Measure, Hops>;
  static constexpr Length kNone = ~Length{0};

 public:
  PathSearch(const SparseRows& edges, const Measure& measure)
      : edges_(edges),
        measure_(measure),
        lengths_(edges.rows(), kNone),
        reached_(edges.rows() + 1) {}

  void start(Item source) {
    if (found_ > 0 && reached_.front() == source) return;
    for (const Item item : std::span(reached_).first(found_)) lengths_[item] = kNone;
    reached_[0] = source;
    found_ = 1;
    lengths_[source] = 0;
    expanded_ = 0;
    heap_ = {};
    heap_.emplace(0, source);
  }

  double length(Item target) {
    if constexpr (kBreadthFirst) {  // a length is final as soon as it is set
      if (lengths_[target] == kNone) spread_until(target);
    } else {
      while (!heap_.empty() && heap_.top().first < lengths_[target]) {
        const auto [length, item] = heap_.top();
        heap_.pop();
        if (length == lengths_[item]) expand(item);
      }
    }
    return lengths_[target] == kNone ? kUnreached : measure_.real(lengths_[target]);
  }

 private:
  void expand(Item item) {
    for (Index e = edges_.offsets[item]; e < edges_.offsets[item + 1]; ++e) {
      const Item next = edges_.columns[e];
      const Length length = lengths_[item] + measure_.edge(e);
      if (length >= lengths_[next] || length > measure_.limit) continue;
      if (lengths_[next] == kNone) reached_[found_++] = next;
      lengths_[next] = length;
      heap_.emplace(length, next);
    }
  }

  // Without a branch on whether a node is new, which could not be predicted.
  void spread_until(Item target) {
    Length* lengths = lengths_.data();
    Item* reached = reached_.data();
    size_t found = found_;
    size_t at = expanded_;
    for (; at < found && lengths[target] == kNone && lengths[reached[at]] < measure_.limit; ++at) {
      const Item item = reached[at];
      const Length length = lengths[item] + 1;
      for (Index e = edges_.offsets[item], end = edges_.offsets[item + 1]; e < end; ++e) {
        const Item next = edges_.columns[e];
        reached[found] = next;
        found += static_cast<size_t>(lengths[next] == kNone);
        lengths[next] = std::min(lengths[next], length);
      }
    }
    found_ = found;
    expanded_ = at;
  }

  using Entry = std::pair<Length, Item>;
  const SparseRows& edges_;
  const Measure& measure_;
  std::vector<Length> lengths_;
  std::vector<Item> reached_;
  size_t found_ = 0, expanded_ = 0;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

// All lengths from one source; a byte each where they are small whole numbers.
class KeptLengths {
 public:
  KeptLengths(auto& search, Index size) : bytes_(size) {
    for (Item i = 0; i < size; ++i) {
      const double length = search.length(i);
      bytes_[i] = static_cast<std::uint8_t>(std::min(length, kFar));
      if (length == kUnreached || (length < kFar && length == bytes_[i])) continue;
      bytes_ = std::vector<std::uint8_t>();
      exact_.resize(size);
      for (Item k = 0; k < size; ++k) exact_[k] = search.length(k);
      return;
    }
  }

  double operator[](Item item) const {
    if (bytes_.empty()) return exact_[item];
    return bytes_[item] == kFar ? kUnreached : bytes_[item];
  }

 private:
  static constexpr double kFar = 255;
  std::vector<double> exact_;
  std::vector<std::uint8_t> bytes_;
};

template <class Measure>
class GraphOracle final : public BuiltInOracle {
  using Search = PathSearch<Measure>;

 public:
  GraphOracle(const SparseRows& edges, double max_depth)
      : BuiltInOracle(edges.rows()),
        edges_(edges),
        measure_(edges, max_depth),
        kept_(edges.rows()) {}

  ~GraphOracle() override {
    for (const auto& lengths : kept_) delete lengths.load();
  }

  [[nodiscard]] bool costly_viewpoints() const override { return true; }

  void expect(Items items) const override {
    parallel_blocks(std::ssize(items), sources_per_task(), [&](Index first, Index last) {
      std::unique_ptr<Search> search;
      for (const Item item : items.subspan(first, last - first)) {
        if (kept_[item] != nullptr) continue;
        auto lengths = std::make_unique<KeptLengths>(search_from(item, search), size());
        // Another thread may have got there first.
        const KeptLengths* none = nullptr;
        if (kept_[item].compare_exchange_strong(none, lengths.get()))
          std::ignore = lengths.release();
      }
    });
  }

  void look(Item viewpoint, std::span<Sighting> sightings) const override {
    std::unique_ptr<Search> search;
    look_with(viewpoint, sightings, search);
  }

  // Questions from one viewpoint share a search when they are adjacent.
  void ask(std::span<const Question> questions, std::span<Answer> answers) const override {
    parallel_blocks(std::ssize(questions), 64 * sources_per_task(), [&](Index first, Index last) {
      std::unique_ptr<Search> search;
      for (Index i = first; i < last; ++i) {
        std::array options{Sighting(questions[i].first), Sighting(questions[i].second)};
        look_with(questions[i].viewpoint, options, search);
        answers[i] = compare(options[0], options[1]);
      }
    });
  }

 private:
  [[nodiscard]] Index sources_per_task() const { return 1 + (Index{1} << 18) / (size() + 4096); }

  Search& search_from(Item source, std::unique_ptr<Search>& search) const {
    check_interrupt();
    if (!search) search = std::make_unique<Search>(edges_, measure_);
    search->start(source);
    return *search;
  }

  void look_with(Item viewpoint, std::span<Sighting> sightings,
                 std::unique_ptr<Search>& search) const {
    const KeptLengths* from = kept_[viewpoint];
    for (Sighting& sighting : sightings) {
      const KeptLengths* to = from == nullptr ? kept_[sighting.item].load() : nullptr;
      double length = 0;
      if (from != nullptr) {
        length = (*from)[sighting.item];
      } else if (to != nullptr) {
        length = (*to)[viewpoint];
      } else {
        length = search_from(viewpoint, search).length(sighting.item);
      }
      record(sighting, length);
    }
  }

  SparseRows edges_;
  Measure measure_;
  mutable std::vector<std::atomic<const KeptLengths*>> kept_;
};

}  // namespace

std::unique_ptr<Oracle> graph_oracle(const SparseRows& edges, double max_depth) {
  edges.validate();
  require_within(edges.columns, edges.rows());
  require(std::ranges::all_of(edges.values, [](double length) { return length >= 0; }),
          "edge lengths must not be negative");
  require(max_depth > 0, "max_depth must be positive");
  const bool equal =
      std::ranges::adjacent_find(edges.values, std::not_equal_to()) == edges.values.end();
  if (equal && !edges.values.empty() && edges.values[0] > 0) {
    return std::make_unique<GraphOracle<Hops>>(edges, max_depth);
  }
  return std::make_unique<GraphOracle<Weights>>(edges, max_depth);
}

}  // namespace lloe
