#include "lloe/objective/comparison_loss.h"

#include <array>
#include <bit>
#include <numeric>

#include "lloe/objective/choice.h"
#include "lloe/objective/pairs.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

constexpr Index padded_length(Index dimension) {
  return dimension <= 4 ? 4 : round_up(dimension, dimension <= 32 ? 8 : kLanes);
}

}  // namespace

ComparisonLoss::ComparisonLoss(Comparisons lists, Index rows, Index dimension,
                               const LossOptions& options)
    : lists_(lists),
      options_(options),
      items_(rows - options.participants),
      points_(FloatRows::Zero(rows, padded_length(dimension))) {
  require(dimension >= 1 && items_ >= 1 && items_ <= rows, "points need a coordinate");
  Index work = 0;  // in rows of two pairs
  for (const ComparisonList& list : lists) {
    list.validate(items_, options.participants);
    require(list.form == Form::kPairs || list.sharpness.empty(), "only pairs have a sharpness");
    work += list.rows.rows() * std::ssize(Choice(list).pairs()) / 2;
  }
  tabled_ = items_ <= 256 && items_ * items_ <= work && options.participants == 0;
  // Less than this is done before a thread that has lost its core would even wake.
  const Index least = tabled_ ? 32768 : (Index{1} << 17) / (points_.cols() + 4);
  const Index per_shard = std::max<Index>(least, tabled_ ? rows * rows : 24 * rows);
  const auto shards = static_cast<size_t>(std::clamp<Index>(work / per_shard, 1, 16));
  // Even a sparse list is worth two shards once it is long.
  gradients_.resize(std::max<size_t>(std::bit_floor(shards), work >= 2 * least ? 2 : 1));
}

template <class Pairs>
double ComparisonLoss::sweep_pairs(const ComparisonList& list, Pairs pairs, Index first,
                                   Index last) const {
  constexpr Index kChunk = 128;
  std::array<float, kChunk> near{};
  std::array<float, kChunk> far{};
  double total = 0;
  for (Index at = first; at < last; at += kChunk) {
    const Index count = std::min(kChunk, last - at);
    const Item* rows = list.rows.row(at).data();
    const Index stride = list.rows.outerStride();
    for (Index i = 0; i < count; ++i) {
      const Item* row = rows + i * stride;
      if (at + i + 8 < last) {
        pairs.prefetch(row[8 * stride + 1]);
        pairs.prefetch(row[8 * stride + 3]);
      }
      pairs.turn_to(list, at + i);
      near[i] = pairs.square(row[0], row[1]);
      far[i] = pairs.square(row[2], row[3]);
    }
    for (Index i = count; i < round_up(count, kLanes); ++i) near[i] = far[i] = 0;
    Pack sum = Pack::Zero();
    for (Index i = 0; i < count; i += kLanes) {
      const auto terms = loss_terms(options_, load(&near[i]), load(&far[i]),
                                    load_part(list.sharpness, at + i, last));
      const Pack weight = load_part(list.weights, at + i, last);
      sum += weight * terms.value;
      lanes_at(&near[i]) = weight * terms.by_near;
      lanes_at(&far[i]) = weight * terms.by_far;
    }
    total += sum.sum();
    for (Index i = 0; i < count; ++i) {
      pairs.turn_to(list, at + i);
      pairs.add_gradient(rows + i * stride, near[i], far[i]);
    }
    if (at % (1024 * kChunk) < kChunk && at > first) check_interrupt();
  }
  return total;
}

template <class Pairs>
double ComparisonLoss::sweep_choices(const ComparisonList& list, Pairs pairs, Index first,
                                     Index last) const {
  Choice choice(list);
  const std::span columns(choice.pairs());
  // Fewer points stay in the cache by themselves.
  const bool prefetching = points_.size() > Index{1} << 19;
  double total = 0;
  for (Index at = first; at < last; at += kLanes) {
    const Index count = std::min<Index>(kLanes, last - at);
    for (Index i = 0; i < count; ++i) {
      const Item* row = list.rows.row(at + i).data();
      if (prefetching && at + i + 2 < last) {
        for (const Item item : list.rows.row(at + i + 2)) pairs.prefetch(item);
      }
      pairs.turn_to(list, at + i);
      for (size_t p = 0; p < columns.size(); ++p) {
        choice.squares[p][i] = pairs.square(row[columns[p].first], row[columns[p].second]);
      }
    }
    const Pack weights = load_part(list.weights, at, last);
    choice.price(options_);
    total += (weights * choice.loss()).sum();
    choice.chain(weights);
    for (Index i = 0; i < count; ++i) {
      const Item* row = list.rows.row(at + i).data();
      pairs.turn_to(list, at + i);
      for (size_t p = 0; p < columns.size(); ++p) {
        pairs.pull(row[columns[p].first], row[columns[p].second], choice.slopes[p][i]);
      }
    }
    if (at % (2048 * Index{kLanes}) < kLanes && at > first) check_interrupt();
  }
  return total;
}

template <class Pairs>
double ComparisonLoss::sweep(Pairs pairs, Index shard) const {
  const Index shards = std::ssize(gradients_);
  double total = 0;
  for (const ComparisonList& list : lists_) {
    // The shards take turns at the lists that are too short to share.
    const Index own = shard++ % shards;
    const Index packs = ceil_div(list.rows.rows(), kLanes);
    const Index first = packs * own / shards * kLanes;
    const Index last = std::min(packs * (own + 1) / shards * kLanes, list.rows.rows());
    if (first >= last) continue;
    total += list.form == Form::kPairs ? sweep_pairs(list, pairs, first, last)
                                       : sweep_choices(list, pairs, first, last);
  }
  return total;
}

// Leaves half of the gradient in gradients_[0].
template <int Width, int Packs>
double ComparisonLoss::evaluate() {
  using Direct = DirectPairs<Width, Packs>;
  const Index rows = points_.rows();
  const Index length = points_.cols();
  if (tabled_) {
    squares_.setZero(rows, rows);
    const Direct direct{points_.data(), nullptr, length};
    for (Item a = 0; a < rows; ++a) {
      for (Item b = 0; b < a; ++b) squares_(a, b) = squares_(b, a) = direct.square(a, b);
    }
  }
  const Index shards = std::ssize(gradients_);
  std::vector<double> sums(shards);
  parallel_for(shards, [&](Index shard) {
    float* gradient = gradients_[shard].setZero(rows, tabled_ ? rows : length).data();
    if (tabled_) {
      sums[shard] = sweep(TabledPairs{squares_.data(), gradient, rows}, shard);
    } else if (items_ < rows) {
      sums[shard] = sweep(WeightedPairs<Width>{points_.data(), gradient, length, items_}, shard);
    } else {
      sums[shard] = sweep(Direct{points_.data(), gradient, length}, shard);
    }
  });
  for (Index shard = 1; shard < shards; ++shard) gradients_[0] += gradients_[shard];
  if (tabled_) {
    squares_ = gradients_[0] + gradients_[0].transpose();
    gradients_[0] = squares_.rowwise().sum().asDiagonal() * points_;
    gradients_[0].noalias() -= squares_ * points_;
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

double ComparisonLoss::operator()(const PointsView& parameters, Points& gradient) {
  const Index dimension = parameters.cols();
  const Index people = options_.participants;
  const auto points = parameters.topRows(items_);
  Points logarithms = parameters.bottomRows(people);
  points_.topLeftCorner(items_, dimension) = points.cast<float>();
  if (people > 0) {
    logarithms.rowwise() -= logarithms.colwise().mean().eval();
    points_.bottomLeftCorner(people, dimension) = logarithms.array().min(30).exp().cast<float>();
  }
  const double loss = [&] {
    switch (points_.cols()) {
      case 4:
        return evaluate<4, 1>();
      case 8:
        return evaluate<8, 1>();
      case 16:
        return evaluate<8, 2>();
      case 24:
        return evaluate<8, 3>();
      case 32:
        return evaluate<kLanes, 2>();
      default:
        return evaluate<kLanes, 0>();
    }
  }();
  const auto half = gradients_[0].leftCols(dimension).cast<double>();
  gradient.resize(parameters.rows(), dimension);
  gradient.topRows(items_) = 2 * (half.topRows(items_) + options_.ridge * points);
  if (people > 0) {
    auto own = gradient.bottomRows(people);
    own = 2 * (half.bottomRows(people) + options_.weight_ridge * logarithms);
    own.rowwise() -= own.colwise().mean().eval();
  }
  return loss + options_.ridge * points.squaredNorm() +
         options_.weight_ridge * logarithms.squaredNorm();
}

}  // namespace lloe
