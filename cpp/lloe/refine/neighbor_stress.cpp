#include "lloe/refine/neighbor_stress.h"

#include <array>
#include <bit>
#include <numeric>

#include "lloe/support/packed.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

constexpr int kLongestList = 48;
constexpr Index kPointBlock = 1024;
// So many neighbours are fetched ahead of their turn.
constexpr Index kAhead = 8;

// For each point, the entries of the lists that name it.
struct Mentions {
  explicit Mentions(const ItemRowsView& lists) : offsets(lists.rows() + 2) {
    for (const Item item : lists.reshaped<Eigen::RowMajor>())
      offsets[item + 2] += static_cast<Index>(item >= 0);
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    owners.resize(offsets.back() + kAhead);
    slots.setConstant(lists.rows(), lists.cols(), -1);
    for (Item i = 0; i < lists.rows(); ++i) {
      for (Index k = 0; k < lists.cols() && lists(i, k) >= 0; ++k) {
        slots(i, k) = static_cast<Item>(offsets[lists(i, k) + 1]++);
        owners[slots(i, k)] = i;
      }
    }
  }

  std::vector<Index> offsets;
  std::vector<Item> owners;
  ItemRows slots;  // where each entry of the lists is among the owners
};

class NeighborStress {
 public:
  NeighborStress(const ItemRowsView& lists, const NeighborOptions& options, const FloatRows& points)
      : lists_(lists),
        options_(options),
        points_(points),
        mentions_(lists),
        factors_(mentions_.owners.size()) {}

  // The gradient of the point's own list. It leaves its factors for the neighbours.
  void own_gradient(Index i, float* gradient) {
    Lanes<kLongestList> distances =
        Lanes<kLongestList>::Constant(std::numeric_limits<float>::infinity());
    Index length = 0;
    for (; length < lists_.cols() && lists_(i, length) >= 0; ++length) {
      if (i + 1 < lists_.rows()) fetch(std::max(lists_(i + 1, length), 0));
      distances[length] =
          squared_distance<kLanes>(&points_(i, 0), &points_(lists_(i, length), 0), points_.cols());
    }
    distances = distances.sqrt();
    // Each carries its place in its lowest bits, so that no two have one rank.
    std::array<std::int32_t, kLongestList> keys{};
    for (int k = 0; k < kLongestList; ++k)
      keys[k] = (std::bit_cast<std::int32_t>(distances[k]) & -64) | k;
    std::array<std::int32_t, kLongestList> ranks{};
    for (Index other = 0; other < length; ++other) {
      for (int k = 0; k < kLongestList; ++k) ranks[k] += static_cast<int>(keys[other] < keys[k]);
    }
    Lanes<kLongestList> factors = distances;
    for (Index k = 0; k < length; ++k) {
      factors[ranks[k]] =
          distances[k] * (ranks[k] < options_.nearest ? 1 - options_.shrink : 1 + options_.stretch);
    }
    // The factor fades to zero for coincident points, which have no direction.
    factors = (distances - factors) * distances / (distances.square() + 1e-12F);
    for (Index k = 0; k < length; ++k) factors_[mentions_.slots(i, k)] = factors[k];
    std::fill_n(gradient, points_.cols(), 0.0F);
    add(i, lists_.row(i).data(), factors.data(), length, gradient);
  }

  // Adds the gradient of the lists that name the point, and returns their number.
  Index add_mentions(Index i, float* gradient) const {
    const Index first = mentions_.offsets[i];
    const Index count = mentions_.offsets[i + 1] - first;
    for (Index k = 0; k < count; ++k) fetch(mentions_.owners[first + k + kAhead]);
    add(i, &mentions_.owners[first], &factors_[first], count, gradient);
    return count;
  }

 private:
  void fetch(Item item) const {
    for (Index j = 0; j < points_.cols(); j += kLanes) __builtin_prefetch(&points_(item, j));
  }

  void add(Index i, const Item* others, const float* factors, Index count, float* gradient) const {
    for (Index j = 0; j < points_.cols(); j += kLanes) {
      const Pack here = load(&points_(i, j));
      Pack sum = load(gradient + j);
      for (Index k = 0; k < count; ++k) sum += factors[k] * (here - load(&points_(others[k], j)));
      lanes_at(gradient + j) = sum;
    }
  }

  const ItemRowsView& lists_;
  const NeighborOptions& options_;
  const FloatRows& points_;
  Mentions mentions_;
  std::vector<float> factors_;
};

}  // namespace

void order_neighbors(const ItemRowsView& lists, const Eigen::Ref<const FloatRows>& home,
                     const Eigen::VectorXf& stiffness, Items pinned, const NeighborOptions& options,
                     Eigen::Ref<FloatRows> points) {
  const Index size = points.rows();
  const Index dimension = points.cols();
  require(lists.rows() == size && lists.size() > 0 && lists.cols() <= kLongestList &&
              lists.minCoeff() >= -1 && lists.maxCoeff() < size &&
              lists.size() < std::numeric_limits<Item>::max(),
          "each point needs a short list of others");
  require(home.rows() == size && home.cols() == dimension && stiffness.size() == dimension &&
              points.allFinite(),
          "each point needs a home");
  require_within(pinned, size);
  std::vector<std::uint8_t> fixed(size);
  for (const Item item : pinned) fixed[item] = 1;
  FloatRows now = FloatRows::Zero(size, round_up(dimension, kLanes));
  FloatRows velocity = now;
  FloatRows gradient = now;
  now.leftCols(dimension) = points;
  NeighborStress stress(lists, options, now);
  for (int step = 0; step < options.steps; ++step) {
    parallel_blocks(size, kPointBlock, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) stress.own_gradient(i, &gradient(i, 0));
    });
    parallel_blocks(size, kPointBlock, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) {
        if (fixed[i] != 0) continue;
        const auto terms =
            static_cast<float>(lists.cols() + stress.add_mentions(i, &gradient(i, 0)));
        const auto pull =
            stiffness.transpose().cwiseProduct(now.row(i).head(dimension) - home.row(i));
        auto own = velocity.row(i).head(dimension);
        own = options.momentum * own -
              options.rate * (gradient.row(i).head(dimension) / terms + pull);
      }
    });
    parallel_blocks(size, kPointBlock, [&](Index first, Index last) {
      now.middleRows(first, last - first) += velocity.middleRows(first, last - first);
    });
  }
  points = now.leftCols(dimension);
}

}  // namespace lloe
