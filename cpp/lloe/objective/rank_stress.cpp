#include "lloe/objective/rank_stress.h"

#include <numbers>

#include "lloe/support/isotonic.h"
#include "lloe/support/packed.h"
#include "lloe/support/panel_product.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

// A ranking has about so many groups, besides those that gaps cut.
constexpr Index kGroups = 96;
// Of the mean distance, the share that counts towards the spread. It steadies the descent, and
// keeps more near neighbours.
constexpr double kMeanShare = 0.08;
constexpr Index kRankingBlock = 32;
constexpr Index kShards = 8;

}  // namespace

// Fills the distances, and calls visit(row) while that row is in the cache.
template <class Visit>
void RankStress::measure(const PointsView& points, const Visit& visit) {
  require(points.rows() == items_, "each item needs a point");
  points_ = padded_rows(points, kLanes);
  viewpoints_.resize(distances_.rows(), points_.cols());
  const Panels panels(points_.leftCols(points.cols()));
  parallel_blocks(distances_.rows(), kRankingBlock, [&](Index first, Index last) {
    for (Index v = first; v < last; ++v)
      viewpoints_.row(v) = points_.row(rankings_.all[v].viewpoint);
    panels.against<Term::kSquaredDifference>({&viewpoints_(first, 0), viewpoints_.cols()},
                                             last - first, {&distances_(first, 0), stride_});
    for (Index v = first; v < last; ++v) {
      for (Index j = 0; j < items_; j += kLanes)
        lanes_at(&distances_(v, j)) = load(&distances_(v, j)).sqrt();
      visit(v);
    }
  });
}

RankStress::RankStress(const Rankings& rankings, const PointsView& points, double rise)
    : rankings_(rankings),
      rise_(rise),
      items_(points.rows()),
      stride_(panel_stride(items_)),
      group_of_(RowMatrix<Group>::Constant(std::ssize(rankings.all), stride_, kAbsent)),
      groups_(rankings.all.size()),
      distances_(FloatRows::Zero(group_of_.rows(), stride_)) {
  require_points(points);
  require(items_ < 65000, "too many items for the stress of full rankings");
  rankings.validate(items_, items_);
  measure(points, [&](Index row) { group(row); });
}

void RankStress::group(Index row) {
  const Ranking& ranking = rankings_.all[row];
  const float* distances = &distances_(row, 0);
  Groups& groups = groups_[row];
  groups.any_beyond = !ranking.loose.empty() && ranking.order.size() > 1;
  const Index length = std::ssize(ranking.order) - static_cast<Index>(groups.any_beyond);
  if (groups.any_beyond) {
    for (const auto& pair : ranking.loose) group_of_(row, pair[1]) = kBeyond;
    group_of_(row, ranking.order.back()) = kBeyond;
  }
  thread_local std::vector<float> along;
  along.resize(length);
  for (Index i = 0; i < length; ++i) along[i] = distances[ranking.order[i]];
  // Most differences of neighbours are noise, so one far above their mean is a gap.
  const Eigen::Map<const Eigen::ArrayXf> all(along.data(), length);
  const float gap = length < 2 ? 0 : 6 * (all.tail(length - 1) - all.head(length - 1)).abs().mean();
  groups.sizes.assign(kFirst, 0);
  for (Index i = 0, room = 0; i < length; ++i, --room) {
    if (i == 0 || (ranking.tied[i] == 0 && (room <= 0 || along[i] - along[i - 1] > gap))) {
      // Short at the ends, where the distances change fastest.
      room = std::min(length / kGroups, std::min(i, length - i) / 3);
      groups.sizes.push_back(0);
    }
    group_of_(row, ranking.order[i]) = static_cast<Group>(groups.sizes.size() - 1);
    ++groups.sizes.back();
  }
  groups.gauge.assign(groups.sizes.size(), 0);
  groups.fitted = groups.ramp = groups.gauge;
  const double turn = 2 * std::numbers::pi / static_cast<double>(length);
  double place = 0;
  double before = 1;
  for (size_t g = kFirst; g < groups.sizes.size(); ++g) {
    groups.ramp[g] = static_cast<float>(rise_ * (place + groups.sizes[g] / 2) /
                                        static_cast<double>(length * length));
    const double after = std::cos(turn * (place += groups.sizes[g]));
    groups.gauge[g] = static_cast<float>(
        (after - std::exchange(before, after)) / (turn * groups.sizes[g]) + kMeanShare);
  }
}

RankStress::Sums RankStress::fit(Index row) {
  Groups& groups = groups_[row];
  const float* distances = &distances_(row, 0);
  const Group* group_of = &group_of_(row, 0);
  const Index count = std::ssize(groups.sizes);
  if (count == kFirst) return {};
  // About the last fit, so that float sums keep the digits that differ.
  struct Moments {
    float sum, squares;
  };
  thread_local std::vector<Moments> buffer;
  thread_local Isotonic isotonic;
  buffer.assign(count, {});
  Moments* moments = buffer.data();
  float* fitted = groups.fitted.data();
  for (Index j = 0; j < items_; ++j) {
    const float off = distances[j] - fitted[group_of[j]];
    moments[group_of[j]].sum += off;
    moments[group_of[j]].squares += off * off;
  }
  Sums sums;
  isotonic.clear();
  const auto total = [&](Index g) { return moments[g].sum + double{fitted[g]} * groups.sizes[g]; };
  double all = 0;
  for (Index g = kFirst; g < count; ++g) {
    all += total(g);
    sums.spread += total(g) * groups.gauge[g];
  }
  for (Index g = kFirst; g < count; ++g)
    isotonic.add(total(g) - all * groups.ramp[g] * groups.sizes[g], groups.sizes[g]);
  groups.range = static_cast<float>(total(count - 1) / groups.sizes.back());
  double shift = 0;
  Index g = kFirst;
  for (const Isotonic::Pool& pool : isotonic.pools()) {
    const double mean = pool.mean();
    for (const Index end = g + pool.observations; g < end; ++g) {
      const double level = mean + all * groups.ramp[g];
      const double move = level - std::exchange(fitted[g], static_cast<float>(level));
      sums.squares += moments[g].squares + move * (move * groups.sizes[g] - 2 * moments[g].sum);
      shift += (moments[g].sum - move * groups.sizes[g]) * groups.ramp[g];
    }
  }
  groups.shift = static_cast<float>(shift);
  if (!groups.any_beyond) return sums;
  Pack inside = Pack::Zero();
  Pack squares = Pack::Zero();
  for (Index j = 0; j < items_; j += kLanes) {
    Pack depth = (groups.range - load(distances + j)).max(0.0F);
    for (int k = 0; k < kLanes; ++k) depth[k] = group_of[j + k] == kBeyond ? depth[k] : 0;
    inside += depth;
    squares += depth.square();
  }
  // The range moves with the last group, which so takes the other side of these forces.
  fitted[count - 1] -= inside.sum() / groups.sizes.back();
  sums.squares += squares.sum();
  return sums;
}

void RankStress::differentiate(Index row, float loss_over_spread) {
  const Groups& groups = groups_[row];
  thread_local std::vector<float> buffer;
  buffer.resize(groups.sizes.size());
  float* targets = buffer.data();
  for (size_t g = 0; g < buffer.size(); ++g)
    targets[g] = groups.fitted[g] + groups.shift + loss_over_spread * groups.gauge[g];
  targets[kBeyond] = groups.range;
  float* distances = &distances_(row, 0);
  const Group* group_of = &group_of_(row, 0);
  for (Index j = 0; j < items_; j += kLanes) {
    Pack off;
    for (int k = 0; k < kLanes; ++k) off[k] = targets[group_of[j + k]];
    const Pack distance = load(distances + j);
    off = distance - off;
    for (int k = 0; k < kLanes; ++k) {
      const Group group = group_of[j + k];
      off[k] = group >= kFirst || (group == kBeyond && off[k] < 0) ? off[k] : 0;
    }
    // The factor fades to zero for coincident points, which have no direction.
    lanes_at(distances + j) = off * distance / (distance.square() + 1e-12F);
  }
}

double RankStress::operator()(const PointsView& points, Points& gradient) {
  const Index rankings = distances_.rows();
  std::vector<Sums> sums(rankings);
  measure(points, [&](Index row) { sums[row] = fit(row); });
  double squares = 0;
  spread_ = 0;
  for (const Sums& one : sums) {
    squares += one.squares;
    spread_ += one.spread;
  }
  gradient.setZero(items_, points.cols());
  if (!(spread_ > 0)) return std::numeric_limits<double>::infinity();

  const Index dimension = points.cols();
  const Index shard = round_up(ceil_div(rankings, kShards), kRankingBlock);
  // For each shard, Σ factor · viewpoint for each item, and below that Σ factor.
  std::vector<FloatRows> pulls(ceil_div(rankings, shard));
  FloatRows own(rankings, points_.cols());
  parallel_blocks(rankings, shard, [&](Index begin, Index end) {
    FloatRows& pull = pulls[begin / shard].setZero(dimension + 1, stride_);
    for (Index first = begin; first < end; first += kRankingBlock) {
      const Index count = std::min(kRankingBlock, end - first);
      for (Index v = first; v < first + count; ++v)
        differentiate(v, static_cast<float>(squares / spread_));
      const Strided<const float> factors{&distances_(first, 0), stride_};
      panel_product(factors, count, {points_.data(), points_.cols()}, items_, dimension,
                    {&own(first, 0), own.cols()});
      FloatRows sources = FloatRows::Ones(dimension + 1, count);
      sources.topRows(dimension) = viewpoints_.block(first, 0, count, dimension).transpose();
      for (Index j = 0; j < items_; j += kPanel) {
        panel_product<Term::kProduct, true>(
            {sources.data(), count}, dimension + 1, {factors.data + j, stride_}, count,
            std::min(kPanel, items_ - j), {pull.data() + j, stride_});
      }
      for (Index v = first; v < first + count; ++v) {
        own.row(v) = distances_.row(v).head(items_).sum() * viewpoints_.row(v) - own.row(v);
      }
    }
  });
  for (size_t k = 1; k < pulls.size(); ++k) pulls[0] += pulls[k];
  const Points pull = pulls[0].leftCols(items_).transpose().cast<double>();
  gradient = pull.col(dimension).asDiagonal() * points_.leftCols(dimension).cast<double>() -
             pull.leftCols(dimension);
  for (Index v = 0; v < rankings; ++v)
    gradient.row(rankings_.all[v].viewpoint) += own.row(v).head(dimension).cast<double>();
  gradient /= spread_ * spread_;
  return squares / (2 * spread_ * spread_);
}

}  // namespace lloe
