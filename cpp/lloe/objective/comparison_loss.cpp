#include "lloe/objective/comparison_loss.h"

#include <array>
#include <bit>
#include <numeric>

#include "lloe/support/parallel.h"

namespace lloe {
namespace {

// The pack at `first`, with zeros from `last` on; all zeros if there are no values.
Pack load_part(std::span<const float> values, Index first, Index last) {
  if (!values.empty() && first + kLanes <= last) return load(&values[first]);
  Pack part = Pack::Zero();
  if (!values.empty()) std::copy(values.begin() + first, values.begin() + last, part.data());
  return part;
}

// Pairs measured from the points. `Packs` is a row's length in packs, or 0 if that is not fixed.
template <int Width, int Packs>
struct DirectPairs {
  const float* points;
  float* gradient;
  Index stride;

  [[nodiscard]] Index length() const { return Packs > 0 ? Index{Packs} * Width : stride; }

  [[nodiscard]] float square(Item a, Item b) const {
    return squared_distance<Width>(points + a * length(), points + b * length(), length());
  }

  // Starts fetching a later row's options, whose points and gradients are seldom in the cache.
  void prefetch(const Item* row) const {
    if constexpr (Packs != 1) {
      for (const Item item : {row[1], row[3]}) {
        for (Index j = 0; j < length(); j += 16) {
          __builtin_prefetch(points + item * length() + j);
          __builtin_prefetch(gradient + item * length() + j, 1, 2);
        }
      }
    }
  }

  // Adds the gradient of by_near·|a − b|²/2 + by_far·|c − d|²/2.
  void add_gradient(const Item* row, float by_near, float by_far) const {
    const Index a = row[0] * length();
    const Index b = row[1] * length();
    const Index c = row[2] * length();
    const Index d = row[3] * length();
    for (Index j = 0; j < length(); j += Width) {
      const Lanes<Width> near =
          by_near * (load<Width>(points + a + j) - load<Width>(points + b + j));
      const Lanes<Width> far = by_far * (load<Width>(points + c + j) - load<Width>(points + d + j));
      lanes_at<Width>(gradient + b + j) -= near;
      lanes_at<Width>(gradient + d + j) -= far;
      if (a == c) {
        lanes_at<Width>(gradient + a + j) += near + far;
      } else {
        lanes_at<Width>(gradient + a + j) += near;
        lanes_at<Width>(gradient + c + j) += far;
      }
    }
  }
};

// Pairs looked up in a table, for studies with many more comparisons than pairs of items.
struct TabledPairs {
  const float* squares;
  float* derivatives;
  Index items;

  [[nodiscard]] float square(Item a, Item b) const { return squares[a * items + b]; }
  void prefetch(const Item* /*row*/) const {}
  void add_gradient(const Item* row, float by_near, float by_far) const {
    derivatives[row[0] * items + row[1]] += by_near;
    derivatives[row[2] * items + row[3]] += by_far;
  }
};

}  // namespace

ComparisonLoss::ComparisonLoss(const ComparisonList& list, Index items, Index dimension,
                               const LossOptions& options)
    : list_(list),
      options_(options),
      tabled_(items <= 256 && items * items <= list.rows.rows()),
      points_(FloatRows::Zero(items, dimension <= 4 ? 4 : round_up(dimension, 8))) {
  list.validate(items);
  require(dimension >= 1, "points need a coordinate");
  // Less than this is done before a thread that has lost its core would even wake.
  const Index least = tabled_ ? 32768 : (Index{1} << 17) / (points_.cols() + 4);
  const Index per_shard = std::max<Index>(least, tabled_ ? items * items : 24 * items);
  const auto shards = static_cast<size_t>(std::clamp<Index>(list.rows.rows() / per_shard, 1, 16));
  // Even a sparse list is worth two shards once it is long.
  gradients_.resize(
      std::max<size_t>(std::bit_floor(shards), list.rows.rows() >= 2 * least ? 2 : 1));
}

template <class Pairs>
double ComparisonLoss::sweep(Pairs pairs, Index first, Index last) const {
  constexpr Index kChunk = 128;
  std::array<float, kChunk> near{};
  std::array<float, kChunk> far{};
  double total = 0;
  for (Index at = first; at < last; at += kChunk) {
    const Index count = std::min(kChunk, last - at);
    const Item* rows = list_.rows.row(at).data();
    const Index stride = list_.rows.outerStride();
    for (Index i = 0; i < count; ++i) {
      const Item* row = rows + i * stride;
      if (at + i + 8 < last) pairs.prefetch(row + 8 * stride);
      near[i] = pairs.square(row[0], row[1]);
      far[i] = pairs.square(row[2], row[3]);
    }
    for (Index i = count; i < round_up(count, kLanes); ++i) near[i] = far[i] = 0;
    Pack sum = Pack::Zero();
    for (Index i = 0; i < count; i += kLanes) {
      const auto terms = loss_terms(options_, load(&near[i]), load(&far[i]),
                                    load_part(list_.sharpness, at + i, last));
      const Pack weight = load_part(list_.weights, at + i, last);
      sum += weight * terms.value;
      lanes_at(&near[i]) = weight * terms.by_near;
      lanes_at(&far[i]) = weight * terms.by_far;
    }
    total += sum.sum();
    for (Index i = 0; i < count; ++i) pairs.add_gradient(rows + i * stride, near[i], far[i]);
    if (at % (1024 * kChunk) < kChunk && at > first) check_interrupt();
  }
  return total;
}

// Leaves half of the gradient in gradients_[0].
template <int Width, int Packs>
double ComparisonLoss::evaluate() {
  using Direct = DirectPairs<Width, Packs>;
  const Index items = points_.rows();
  const Index length = points_.cols();
  if (tabled_) {
    squares_.setZero(items, items);
    const Direct direct{points_.data(), nullptr, length};
    for (Item a = 0; a < items; ++a) {
      for (Item b = 0; b < a; ++b) squares_(a, b) = squares_(b, a) = direct.square(a, b);
    }
  }
  const Index shards = std::ssize(gradients_);
  std::vector<double> sums(shards);
  parallel_for(shards, [&](Index shard) {
    const Index first = list_.rows.rows() * shard / shards;
    const Index last = list_.rows.rows() * (shard + 1) / shards;
    float* gradient = gradients_[shard].setZero(items, tabled_ ? items : length).data();
    sums[shard] = tabled_ ? sweep(TabledPairs{squares_.data(), gradient, items}, first, last)
                          : sweep(Direct{points_.data(), gradient, length}, first, last);
  });
  for (Index shard = 1; shard < shards; ++shard) gradients_[0] += gradients_[shard];
  if (tabled_) {
    squares_ = gradients_[0] + gradients_[0].transpose();
    gradients_[0] = squares_.rowwise().sum().asDiagonal() * points_;
    gradients_[0].noalias() -= squares_ * points_;
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

double ComparisonLoss::operator()(const PointsView& points, Points& gradient) {
  points_.leftCols(points.cols()) = points.cast<float>();
  const double loss = [&] {
    switch (points_.cols()) {
      case 4:
        return evaluate<4, 1>();
      case 8:
        return evaluate<8, 1>();
      case 16:
        return evaluate<8, 2>();
      case 32:
        return evaluate<8, 4>();
      default:
        return evaluate<8, 0>();
    }
  }();
  gradient = 2 * (gradients_[0].leftCols(points.cols()).cast<double>() + options_.ridge * points);
  return loss + options_.ridge * points.squaredNorm();
}

Vector relative_margins(const PointsView& points, const ItemRowsView& rows) {
  require(rows.cols() == 4, "comparisons need four items each");
  require_within(rows, points.rows());
  Vector margins(rows.rows());
  parallel_blocks(rows.rows(), 8192, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const double near = (points.row(rows(i, 0)) - points.row(rows(i, 1))).squaredNorm();
      const double far = (points.row(rows(i, 2)) - points.row(rows(i, 3))).squaredNorm();
      margins[i] = (far - near) / (far + near + std::numeric_limits<double>::min());
    }
  });
  return margins;
}

}  // namespace lloe
