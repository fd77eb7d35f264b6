#include "lloe/placement/adaptive_placer.h"

#include <array>
#include <bit>

#include "lloe/support/linalg.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/placeable.h"

namespace lloe {
namespace {

constexpr Index kNeighbourPivots = 96;
constexpr Index kPivots = Index{kLanes} * kLanes;
constexpr int kPoolSize = 32;
// A question is chosen from up to this many, until its squared offset from the posterior's mean is
// below this share of its variance.
constexpr int kProposals = 4;
constexpr float kCentred = 0.08F;
// Of the questions after the first phase, those with the item as the viewpoint.
constexpr double kOwnView = 0.4;
// The first phase has this many questions for each dimension, all with the item as the viewpoint:
// they are linear in its position, so they suit a posterior that is still wide.
constexpr Index kFirstPhase = 3;

}  // namespace

// A question about the item. With an anchor, it asks whether the item is nearer to that than
// `second` is; without, whether `first` is nearer to the item than `second`.
struct AdaptivePlacer::Proposal {
  Item anchor = -1, first = -1, second = -1;
  float first_square = 0, second_square = 0;
  bool local = false;
};

struct AdaptivePlacer::ItemState {
  // Members and their squared distances from the mean, as of `step`.
  struct Pool {
    std::array<Item, kPoolSize> members{};
    Lanes<kPoolSize> squares;
    Index size = 0, step = 0;
  };

  Posterior posterior;
  Random random{0};
  Item nearest = 0;           // to the mean
  std::array<Pool, 2> pools;  // from everywhere, and local
  Proposal asked;
  Index answered = 0;
  bool enclosed = false;
};

AdaptivePlacer::AdaptivePlacer(Items members, const PointsView& points)
    : members_(members.begin(), members.end()),
      dimension_(points.cols()),
      points_(padded_rows(points, kRowWidth)),
      packed_(points),
      neighbours_(std::min(kNeighbourPivots, points.rows() - 1)) {
  require_points(points);
  const Index size = points.rows();
  require(size >= 3 && std::ssize(members) == size, "the reference needs three or more items");
  const Points padded = points_.cast<double>();
  const Points centred = padded.rowwise() - padded.colwise().mean();
  mean_ = padded.colwise().mean().cast<float>();
  covariance_ = (transposed_product(centred, centred) / static_cast<double>(size)).cast<float>();

  const ItemRows nearest = nearest_points(points, points, neighbours_ + 1);
  const Index length = std::min(kPivots, size - 1);
  pivots_.resize(size, length);
  pivot_squares_.setConstant(size, kPivots, std::numeric_limits<float>::infinity());
  parallel_blocks(size, 64, [&](Index first, Index last) {
    std::vector<std::pair<float, Item>> found;
    std::vector<Index> taken(size, -1);
    for (Index a = first; a < last; ++a) {
      found.clear();
      taken[a] = a;
      const auto add = [&](Index other) {
        if (std::exchange(taken[other], a) == a || std::ssize(found) == length) return;
        found.emplace_back(
            squared_distance<kRowWidth>(&points_(a, 0), &points_(other, 0), points_.cols()), other);
      };
      for (const Item other : nearest.row(a)) add(other);
      for (Random random(0, a); std::ssize(found) < length;) add(random.below(size));
      std::ranges::sort(found);
      for (Index k = 0; k < length; ++k) std::tie(pivot_squares_(a, k), pivots_(a, k)) = found[k];
    }
  });
  part_squares_ = pivot_squares_(Eigen::placeholders::all, Eigen::seqN(0, kLanes, kLanes));
}

float AdaptivePlacer::square(const ItemState& state, Item member) const {
  return squared_distance<kRowWidth>(state.posterior.mean().data(), &points_(member, 0),
                                     points_.cols());
}

void AdaptivePlacer::find_nearest(ItemState& state) const {
  float least = std::numeric_limits<float>::infinity();
  for (Index at = 0; at < points_.rows(); at += kLanes) {
    const Pack squares = packed_.squared_distances(state.posterior.mean().data(), at);
    if (squares.minCoeff() >= least) continue;
    for (Index lane = 0; lane < std::min<Index>(kLanes, points_.rows() - at); ++lane) {
      if (squares[lane] >= least) continue;
      least = squares[lane];
      state.nearest = static_cast<Item>(at + lane);
    }
  }
}

Item AdaptivePlacer::neighbour(const ItemState& state, Index place) const {
  return place == 0 ? state.nearest : pivots_(state.nearest, place - 1);
}

// Local draws favour the nearest, so they find the item's cluster whatever its size.
Item AdaptivePlacer::draw(ItemState& state, bool local) const {
  if (!local) return state.random.below(points_.rows());
  const double share = state.random.uniform();
  return neighbour(state, static_cast<Index>(share * share * static_cast<double>(neighbours_ + 1)));
}

AdaptivePlacer::Proposal AdaptivePlacer::from_item(ItemState& state, bool local, Index step) const {
  ItemState::Pool& pool = state.pools[local ? 1 : 0];
  // The mean moves a standard deviation in about `dimension_` steps; at first, in far fewer.
  if (pool.size == 0 || step - pool.step > (step < kFirstPhase * dimension_ ? 0 : dimension_ / 2)) {
    pool.size = std::min<Index>(kPoolSize, local ? neighbours_ + 1 : points_.rows());
    pool.step = step;
    pool.squares = std::numeric_limits<float>::infinity();
    const Item offset = state.random.below(points_.rows() - pool.size + 1);
    const Index stride = 1 + state.random.below(std::max<Index>(1, neighbours_ / kPoolSize));
    for (Item k = 0; k < pool.size; ++k) {
      pool.members[k] = local ? neighbour(state, k * stride) : offset + k;
      pool.squares[k] = square(state, pool.members[k]);
    }
    if (local)
      state.nearest = pool.members[std::ranges::min_element(pool.squares) - pool.squares.begin()];
  }
  const Item first = state.random.below(pool.size);
  // Each gap carries its place in its lowest bits, so that one vector minimum finds the least.
  std::int32_t least = std::numeric_limits<std::int32_t>::max();
  const float* squares = pool.squares.data();
  for (int k = 0; k < kPoolSize; ++k) {
    const auto gap = std::bit_cast<std::int32_t>(std::abs(squares[k] - squares[first]));
    least = std::min(least, (gap & -kPoolSize) | k | (k == first ? 0x7fffffe0 : 0));
  }
  const Index second = std::min<Index>(least % kPoolSize, pool.size - 1);
  return {.first = pool.members[first],
          .second = pool.members[second],
          .first_square = square(state, pool.members[first]),
          .second_square = square(state, pool.members[second]),
          .local = local};
}

AdaptivePlacer::Proposal AdaptivePlacer::from_anchor(ItemState& state, bool local) const {
  const Item anchor = draw(state, local);
  const float expected = square(state, anchor) + state.posterior.trace();
  const float* squares = &pivot_squares_(anchor, 0);
  // Two counts of a pack each: shorter than the chain of loads in a binary search.
  const auto count_below = [&](const float* values) {
    int count = 0;
    for (int k = 0; k < kLanes; ++k) count += static_cast<int>(values[k] <= expected);
    return Index{std::max(count - 1, 0)};
  };
  const Index part = kLanes * count_below(&part_squares_(anchor, 0));
  Index at = std::min(part + count_below(squares + part), pivots_.cols() - 1);
  const Index next = std::min(at + 1, pivots_.cols() - 1);
  at += static_cast<Index>(squares[next] - expected < expected - squares[at]) * (next - at);
  return {.anchor = anchor,
          .second = pivots_(anchor, at),
          .first_square = expected,
          .second_square = squares[at],
          .local = local};
}

void AdaptivePlacer::propose(ItemState& state, Index step, const AdaptiveOptions& options) const {
  const Index first_phase = kFirstPhase * dimension_;
  const bool settled = step >= first_phase;
  // Between these full searches, each local pool moves `nearest` to its best member.
  if (options.local_share > 0 &&
      (step == first_phase || step == 2 * first_phase + 16 || step == 3 * first_phase + 64)) {
    find_nearest(state);
  }
  const bool local = settled && state.random.uniform() < options.local_share;
  const bool own_view = !settled || state.random.uniform() < kOwnView;
  const float noise = local ? options.local_noise : options.noise;
  const float spread = state.posterior.trace() / static_cast<float>(dimension_);
  float best = std::numeric_limits<float>::infinity();
  for (int attempt = 0; attempt < kProposals && !(best < kCentred); ++attempt) {
    // Anchors offer finer steps, once the pool has no pair near enough to a tie.
    const Proposal proposal = own_view && (attempt < 2 || !settled) ? from_item(state, local, step)
                                                                    : from_anchor(state, local);
    const float sum = proposal.first_square + proposal.second_square + 1e-20F;
    const float gap = proposal.first_square - proposal.second_square;
    const float offset = gap * gap / (2 * sum * (spread + noise * noise * sum / 2));
    if (attempt == 0 || offset < best) {
      best = offset;
      state.asked = proposal;
    }
  }
}

void AdaptivePlacer::observe(ItemState& state, Answer answer, Index step,
                             const AdaptiveOptions& options, Eigen::ArrayXf& derivative) const {
  if (answer == Answer::kUnknown) return;
  const Proposal& asked = state.asked;
  Posterior& posterior = state.posterior;
  ++state.answered;
  state.enclosed |= asked.anchor < 0 || answer != Answer::kSecond;
  // In squared distances, whose difference has twice the relative noise.
  const float relative = asked.local ? options.local_noise : options.noise;
  float noise = std::pow(relative * (asked.first_square + asked.second_square), 2.0F);
  const float* towards = &points_(asked.anchor < 0 ? asked.first : asked.anchor, 0);
  const float* from = asked.anchor < 0 ? &points_(asked.second, 0) : posterior.mean().data();
  for (Index j = 0; j < points_.cols(); j += kRowWidth) {
    lanes_at<kRowWidth>(&derivative[j]) =
        2 * (load<kRowWidth>(towards + j) - load<kRowWidth>(from + j));
  }
  if (asked.anchor >= 0) {
    // The square of the item's own offset from the mean is not linear; it counts as noise.
    noise += posterior.trace() * posterior.trace() * 2 / static_cast<float>(dimension_ + 1);
  }
  // Variance inflation grows as the questions go on, so that a long run can undo an early mistake.
  // It does not depend on their number, so a larger budget repeats a smaller one's questions.
  const auto dimension = static_cast<float>(dimension_);
  const float later = std::max(static_cast<float>(step) / dimension - 10, 0.0F) / 40;
  const float inflation = std::min(0.06F + 1 / dimension + 3 * options.lapse + later, 1.5F);
  posterior.observe(derivative, asked.second_square - asked.first_square, noise, options.lapse,
                    inflation, answer);
}

Points AdaptivePlacer::place(Asker& asker, Items items, const AdaptiveOptions& options) const {
  require_within(members_, asker.oracle().size());
  require_within(items, asker.oracle().size());
  asker.oracle().expect(members_);
  Points placed(std::ssize(items), dimension_);
  ItemState start;
  start.posterior = Posterior(mean_, options.prior_width * options.prior_width * covariance_);
  const Index size = covariance_.size();
  const Index small = std::clamp<Index>(49152 / size, 1, 48);
  const Index large = std::clamp<Index>((Index{1} << 24) / size, 1, 16384);
  asker.for_blocks(placed.rows(), small, large, [&](Index first, Index last) {
    const Index count = last - first;
    std::vector<ItemState> states(count, start);
    std::vector<Question> questions(count);
    std::vector<Answer> answers(count);
    Eigen::ArrayXf derivative = mean_;
    // Takes in each item's last answer and chooses its next question.
    const auto advance = [&](Index begin, Index end, Index step, Eigen::ArrayXf& own_derivative) {
      for (Index i = begin; i < end && step > 0; ++i)
        observe(states[i], answers[i], step, options, own_derivative);
      const Random random(1, step);
      for (Index i = begin; i < end && step < options.questions; ++i) {
        states[i].random = random;
        propose(states[i], step, options);
        const Proposal& asked = states[i].asked;
        const Item item = items[first + i];
        questions[i] = asked.anchor < 0
                           ? Question{item, members_[asked.first], members_[asked.second]}
                           : Question{members_[asked.anchor], item, members_[asked.second]};
      }
    };
    for (Index step = 0; step <= options.questions; ++step) {
      if (count <= 256) {
        advance(0, count, step, derivative);
      } else {
        parallel_blocks(count, 256, [&](Index begin, Index end) {
          Eigen::ArrayXf own_derivative = derivative;
          advance(begin, end, step, own_derivative);
        });
      }
      if (step < options.questions) asker.ask(questions, answers);
    }
    for (Index i = 0; i < count; ++i) {
      const ItemState& state = states[i];
      placed.row(first + i) = state.posterior.mean().head(dimension_).cast<double>().transpose();
      if (!can_place(state.answered, state.enclosed, dimension_, options.questions)) {
        placed.row(first + i).setConstant(std::numeric_limits<double>::quiet_NaN());
      }
    }
  });
  return placed;
}

}  // namespace lloe
