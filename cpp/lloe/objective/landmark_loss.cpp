#include "lloe/objective/landmark_loss.h"

#include <cstring>
#include <numbers>

#include "lloe/support/packed.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

constexpr Index kItemBlock = 64;
constexpr int kTile = 8;

// Eigen transposes a small square in registers, but a large matrix one number at a time.
auto transposed_tile(const FloatRows& from, Index row, Index column) {
  Eigen::Matrix<float, kTile, kTile, Eigen::RowMajor> tile = from.block<kTile, kTile>(row, column);
  tile.transposeInPlace();
  return tile;
}

// Adds columns `first` to `last` of `from` to those rows of `to`.
void add_transposed(const FloatRows& from, Index first, Index last, FloatRows& to) {
  for (Index i = first; i < last; i += kTile) {
    for (Index l = 0; l < from.rows(); l += kTile)
      to.block<kTile, kTile>(i, l) += transposed_tile(from, l, i);
  }
}

struct RankingScore {
  double loss = 0;
  // Σ derivative · scaled value, which the spread's share of the gradient needs.
  double stretch = 0;
};

// Squared hinges between entries 1, 2, 4, … places apart. Transitivity gives these pairs for free,
// and they carry a correction along a ranking in few steps. Tied entries are pulled together.
template <bool Ties>
double hinge_pairs(const float* ranked, const float* levels, Index length, float* derivatives) {
  Pack loss = Pack::Zero();
  for (Index i = 0; i < length; i += kLanes) {
    const Pack here = load(ranked + i);
    Pack derivative = Pack::Zero();
    for (Index gap = 1; gap < length; gap *= 2) {
      const Pack ahead = here - load(ranked + i + gap);
      const Pack behind = load(ranked + i - gap) - here;
      Pack over = ahead.max(0.0F);
      Pack under = behind.max(0.0F);
      if constexpr (Ties) {
        const Pack level = load(levels + i);
        over = (level == load(levels + i + gap)).select(ahead, over);
        under = (level == load(levels + i - gap)).select(behind, under);
      }
      loss += over.square();
      derivative += over - under;
    }
    lanes_at(derivatives + i) = 2 * derivative;
  }
  return loss.sum();
}

class RankingScorer {
 public:
  RankingScorer(float scale, float margin) : scale_(scale), margin_(margin) {}

  // Reads `values` and writes `derivatives` at the items that the ranking names.
  void add(const Ranking& ranking, const float* values, float* derivatives, RankingScore& score) {
    const Index length = std::ssize(ranking.order);
    const bool ties = length > 0 && std::memchr(ranking.tied.data(), 1, length) != nullptr;
    prepare(length);
    float* ranked = ranked_.data() + length;
    float* levels = levels_.data() + length;
    if (ties) {
      ranking.for_blocks([&](Index first, Index last) {
        std::fill(levels + first, levels + last, static_cast<float>(first + last - 1) / 2);
      });
    } else {
      for (int i = 0; i < length; ++i) levels[i] = static_cast<float>(i);
    }
    const float step = margin_ / static_cast<float>(std::max<Index>(length, 2));
    const auto scaled = [values, scale = scale_](Item item) { return values[item] * scale; };
    const Item* order = ranking.order.data();
    for (Index i = 0; i < length; ++i) ranked[i] = scaled(order[i]) - step * levels[i];
    score.loss += ties ? hinge_pairs<true>(ranked, levels, length, derivatives_.data())
                       : hinge_pairs<false>(ranked, levels, length, derivatives_.data());
    for (Index i = 0; i < length; ++i) derivatives[order[i]] = derivatives_[i];
    score.stretch += (derivatives_.head(length) *
                      (ranked_.segment(length, length) + step * levels_.segment(length, length)))
                         .sum();
    for (const auto [nearer, farther] : ranking.loose) {
      const float excess = std::max(scaled(nearer) - scaled(farther) + step, 0.0F);
      score.loss += excess * excess;
      score.stretch += 2 * excess * (excess - step);
      derivatives[nearer] += 2 * excess;
      derivatives[farther] -= 2 * excess;
    }
  }

 private:
  // Pads both ends with values that no hinge reaches, so that the loops need no bounds.
  void prepare(Index length) {
    if (length == length_) return;
    length_ = length;
    constexpr float kFar = 1e30F;
    ranked_.setConstant(3 * length + 2 * Index{kLanes}, kFar);
    ranked_.head(length) = -kFar;
    levels_.setConstant(ranked_.size(), -1);
    derivatives_.resize(length + kLanes);
  }

  float scale_, margin_;
  Index length_ = -1;
  Eigen::ArrayXf ranked_, levels_, derivatives_;
};

}  // namespace

LandmarkLoss::LandmarkLoss(const Rankings& by_landmark, const Rankings& by_item, double margin)
    : by_landmark_(by_landmark),
      by_item_(by_item),
      landmarks_(std::ssize(by_landmark.all)),
      items_(std::ssize(by_item.all)),
      margin_(static_cast<float>(margin)),
      gauge_(FloatRows::Zero(round_up(items_, kTile), round_up(landmarks_, kLanes))),
      distances_(gauge_),
      derivatives_(gauge_),
      distances_by_landmark_(FloatRows::Zero(round_up(landmarks_, kTile), gauge_.rows())),
      derivatives_by_landmark_(distances_by_landmark_) {
  require(landmarks_ >= 1 && landmarks_ <= items_, "the landmarks must be among the items");
  by_landmark.validate(landmarks_, items_);
  by_item.validate(items_, landmarks_);
  weigh_quartiles();
}

// The spread is Σ gauge · distance, with a weight of −sin 2πu at share u of a ranking.
void LandmarkLoss::weigh_quartiles() {
  double entries = 0;
  for (const Ranking& ranking : by_landmark_.all)
    entries += static_cast<double>(ranking.order.size());
  parallel_for(landmarks_, [&](Index l) {
    const Ranking& ranking = by_landmark_.all[l];
    const double turn = 2 * std::numbers::pi / static_cast<double>(ranking.order.size());
    // By its integral, so that tied entries share a weight and the weights sum to zero.
    double before = 1;
    ranking.for_blocks([&](Index first, Index last) {
      const double after = std::cos(turn * static_cast<double>(last));
      const double weight =
          (after - std::exchange(before, after)) / (turn * static_cast<double>(last - first));
      for (Index i = first; i < last; ++i) {
        derivatives_by_landmark_(l, ranking.order[i]) = static_cast<float>(2 * weight / entries);
      }
    });
  });
  add_transposed(derivatives_by_landmark_, 0, items_, gauge_);
}

double LandmarkLoss::measure(const PointsView& points) {
  require(points.rows() == items_ && points.cols() > 0, "each item needs a point");
  points_ = points.cast<float>();
  const PackedPoints landmarks(points_.topRows(landmarks_));
  Vector sums(ceil_div(items_, kItemBlock));
  parallel_blocks(items_, kItemBlock, [&](Index first, Index last) {
    Pack sum = Pack::Zero();
    for (Index l = 0; l < landmarks_; l += kLanes) {
      for (Index i = first; i < last; ++i) {
        const Pack distances = landmarks.squared_distances(&points_(i, 0), l).sqrt();
        lanes_at(&distances_(i, l)) = distances;
        sum += distances * load(&gauge_(i, l));
      }
    }
    sums[first / kItemBlock] = sum.sum();
    for (Index l = 0; l < landmarks_; l += kTile) {
      for (Index i = first; i < last; i += kTile) {
        distances_by_landmark_.block<kTile, kTile>(l, i) = transposed_tile(distances_, i, l);
      }
    }
  });
  inverse_spread_ = static_cast<float>(1 / sums.sum());
  return sums.sum();
}

double LandmarkLoss::score_rankings() {
  const Index landmark_block = std::max<Index>(1, 8192 / items_);
  const Index landmark_tasks = ceil_div(landmarks_, landmark_block);
  std::vector<RankingScore> scores(landmark_tasks + ceil_div(items_, kItemBlock));
  parallel_for(std::ssize(scores), [&](Index task) {
    const bool of_landmarks = task < landmark_tasks;
    const auto& rankings = (of_landmarks ? by_landmark_ : by_item_).all;
    const FloatRows& distances = of_landmarks ? distances_by_landmark_ : distances_;
    FloatRows& derivatives = of_landmarks ? derivatives_by_landmark_ : derivatives_;
    const Index block = of_landmarks ? landmark_block : kItemBlock;
    const Index first = (of_landmarks ? task : task - landmark_tasks) * block;
    RankingScorer scorer(inverse_spread_, margin_);
    RankingScore score;
    for (Index i = first; i < std::min(first + block, std::ssize(rankings)); ++i) {
      derivatives.row(i).setZero();
      scorer.add(rankings[i], &distances(i, 0), &derivatives(i, 0), score);
    }
    scores[task] = score;
  });
  RankingScore total;
  for (const RankingScore& score : scores) {
    total.loss += score.loss;
    total.stretch += score.stretch;
  }
  stretch_ = total.stretch;
  return total.loss;
}

// Turns derivatives against the scaled distances into the gradient against the points.
void LandmarkLoss::to_gradient(Points& gradient) {
  const auto stretch = static_cast<float>(stretch_);
  const Index shard = round_up(std::clamp<Index>(ceil_div(items_, 16), 128, 2048), kItemBlock);
  std::vector<FloatRows> on_landmarks(ceil_div(items_, shard));
  const auto landmarks = points_.topRows(landmarks_);
  gradient.resize(items_, points_.cols());
  parallel_blocks(items_, shard, [&](Index first, Index last) {
    add_transposed(derivatives_by_landmark_, first, last, derivatives_);
    FloatRows own(last - first, points_.cols());
    Eigen::VectorXf totals = Eigen::VectorXf::Zero(derivatives_.cols());
    for (Index i = first; i < last; ++i) {
      Pack total = Pack::Zero();
      for (Index l = 0; l < landmarks_; l += kLanes) {
        const Pack distances = load(&distances_(i, l));
        const Pack derivatives = load(&derivatives_(i, l)) - stretch * load(&gauge_(i, l));
        // The factor fades to zero for coincident points, which have no direction.
        const Pack factors =
            inverse_spread_ * derivatives * distances / (distances.square() + 1e-10F);
        lanes_at(&derivatives_(i, l)) = factors;
        lanes_at(&totals[l]) += factors;
        total += factors;
      }
      own.row(i - first) = total.sum() * points_.row(i);
    }
    const auto factors = derivatives_.block(first, 0, last - first, landmarks_);
    own.noalias() -= factors * landmarks;
    gradient.middleRows(first, last - first) = own.cast<double>();
    FloatRows& shared = on_landmarks[first / shard];
    shared = totals.head(landmarks_).asDiagonal() * landmarks;
    shared.noalias() -= factors.transpose() * points_.middleRows(first, last - first);
  });
  for (const FloatRows& shared : on_landmarks)
    gradient.topRows(landmarks_) += shared.cast<double>();
}

double LandmarkLoss::operator()(const PointsView& points, Points& gradient) {
  if (!(measure(points) > 0)) {
    gradient.setZero(points.rows(), points.cols());
    return std::numeric_limits<double>::infinity();
  }
  const double loss = score_rankings();
  to_gradient(gradient);
  return loss;
}

}  // namespace lloe
