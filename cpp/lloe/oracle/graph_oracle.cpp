#include "lloe/oracle/graph_oracle.h"

#include <array>
#include <numeric>
#include <queue>

namespace lloe {
namespace {

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// Path lengths from one source, found only as far out as they are asked for.
class PathSearch {
 public:
  PathSearch(const SparseRows& edges, double max_depth, bool uniform)
      : edges_(edges),
        max_depth_(max_depth),
        uniform_(uniform),
        lengths_(edges.rows(), kUnreached) {}

  void start(Item source) {
    if (!reached_.empty() && reached_.front() == source) return;
    for (const Item item : reached_) lengths_[item] = kUnreached;
    reached_.assign(1, source);
    lengths_[source] = 0;
    expanded_ = 0;
    heap_ = {};
    heap_.emplace(0, source);
  }

  double length(Item target) {
    if (uniform_) {  // breadth first: a length is final as soon as it is set
      while (expanded_ < reached_.size() && lengths_[target] == kUnreached) {
        expand(reached_[expanded_++]);
      }
      return lengths_[target];
    }
    while (!heap_.empty() && heap_.top().first < lengths_[target]) {
      const auto [length, item] = heap_.top();
      heap_.pop();
      if (length == lengths_[item]) expand(item);
    }
    return lengths_[target];
  }

 private:
  void expand(Item item) {
    for (Index e = edges_.offsets[item]; e < edges_.offsets[item + 1]; ++e) {
      const Item next = edges_.columns[e];
      const double length = lengths_[item] + edges_.values[e];
      if (length >= lengths_[next] || length > max_depth_) continue;
      if (lengths_[next] == kUnreached) reached_.push_back(next);
      lengths_[next] = length;
      if (!uniform_) heap_.emplace(length, next);
    }
  }

  using Entry = std::pair<double, Item>;
  const SparseRows& edges_;
  double max_depth_;
  bool uniform_;
  std::vector<double> lengths_;
  std::vector<Item> reached_;
  size_t expanded_ = 0;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

// All lengths from one source; a byte each where they are small whole numbers.
class KeptLengths {
 public:
  KeptLengths(PathSearch& search, Index size) : exact_(size) {
    for (Item i = 0; i < size; ++i) exact_[i] = search.length(i);
    const auto fits = [](double x) { return x == kUnreached || (x < kFar && x == std::floor(x)); };
    if (!std::ranges::all_of(exact_, fits)) return;
    bytes_.reserve(size);
    for (const double x : exact_) bytes_.push_back(static_cast<std::uint8_t>(std::min(x, kFar)));
    exact_ = std::vector<double>();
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

class GraphOracle final : public BuiltInOracle {
 public:
  GraphOracle(const SparseRows& edges, double max_depth)
      : BuiltInOracle(edges.rows()),
        edges_(edges),
        max_depth_(max_depth),
        uniform_(std::ranges::adjacent_find(edges.values, std::not_equal_to()) ==
                 edges.values.end()),
        kept_(edges.rows()) {}

  ~GraphOracle() override {
    for (const auto& lengths : kept_) delete lengths.load();
  }

  [[nodiscard]] bool costly_viewpoints() const override { return true; }

  void expect(Items items) const override {
    parallel_blocks(std::ssize(items), sources_per_task(), [&](Index first, Index last) {
      std::unique_ptr<PathSearch> search;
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
    std::unique_ptr<PathSearch> search;
    look_with(viewpoint, sightings, search);
  }

  // Questions from one viewpoint share a search when they are adjacent.
  void ask(std::span<const Question> questions, std::span<Answer> answers) const override {
    parallel_blocks(std::ssize(questions), 64 * sources_per_task(), [&](Index first, Index last) {
      std::unique_ptr<PathSearch> search;
      for (Index i = first; i < last; ++i) {
        std::array options{Sighting(questions[i].first), Sighting(questions[i].second)};
        look_with(questions[i].viewpoint, options, search);
        answers[i] = compare(options[0], options[1]);
      }
    });
  }

 private:
  [[nodiscard]] Index sources_per_task() const { return 1 + (Index{1} << 18) / (size() + 4096); }

  PathSearch& search_from(Item source, std::unique_ptr<PathSearch>& search) const {
    check_interrupt();
    if (!search) search = std::make_unique<PathSearch>(edges_, max_depth_, uniform_);
    search->start(source);
    return *search;
  }

  void look_with(Item viewpoint, std::span<Sighting> sightings,
                 std::unique_ptr<PathSearch>& search) const {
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
  double max_depth_;
  bool uniform_;
  mutable std::vector<std::atomic<const KeptLengths*>> kept_;
};

}  // namespace

std::unique_ptr<Oracle> graph_oracle(const SparseRows& edges, double max_depth) {
  edges.validate();
  require_within(edges.columns, edges.rows());
  require(std::ranges::all_of(edges.values, [](double length) { return length >= 0; }),
          "edge lengths must not be negative");
  return std::make_unique<GraphOracle>(edges, max_depth);
}

}  // namespace lloe
