#pragma once

// Float layouts for the hot loops. Their sums run in an order that depends on sizes alone, never on
// addresses or on what else is in a batch.

#include "lloe/support/types.h"

namespace lloe {

template <int Width>
using Lanes = Eigen::Array<float, Width, 1>;

constexpr int kLanes = 16;
using Pack = Lanes<kLanes>;

template <int Width = kLanes>
Lanes<Width> load(const float* from) {
  return Eigen::Map<const Lanes<Width>>(from);
}

template <int Width = kLanes>
Eigen::Map<Lanes<Width>> lanes_at(float* at) {
  return Eigen::Map<Lanes<Width>>(at);
}

// The pack at `first`, with zeros from `last` on; all zeros if there are no values.
inline Pack load_part(std::span<const float> values, Index first, Index last) {
  if (!values.empty() && first + kLanes <= last) return load(&values[first]);
  Pack part = Pack::Zero();
  if (!values.empty()) std::copy(values.begin() + first, values.begin() + last, part.data());
  return part;
}

// The points as rows, with zeros up to a multiple of `width`.
inline FloatRows padded_rows(const PointsView& points, Index width) {
  FloatRows rows = FloatRows::Zero(points.rows(), round_up(points.cols(), width));
  rows.leftCols(points.cols()) = points.cast<float>();
  return rows;
}

template <int Width>
float squared_distance(const float* a, const float* b, Index length) {
  Lanes<Width> sum = (load<Width>(a) - load<Width>(b)).square();
  for (Index j = Width; j < length; j += Width) {
    sum += (load<Width>(a + j) - load<Width>(b + j)).square();
  }
  return sum.sum();
}

// Fixed points, interleaved a pack at a time, so that one point meets many of them at once.
class PackedPoints {
 public:
  PackedPoints() = default;
  template <class Matrix>
  explicit PackedPoints(const Eigen::MatrixBase<Matrix>& points)
      : dimension_(points.cols()),
        padded_size_(round_up(points.rows(), kLanes)),
        values_(Eigen::ArrayXf::Zero(padded_size_ * dimension_)) {
    for (Index i = 0; i < points.rows(); ++i) {
      const Index first = (i - i % kLanes) * dimension_ + i % kLanes;
      for (Index j = 0; j < dimension_; ++j) {
        values_[first + j * kLanes] = static_cast<float>(points(i, j));
      }
    }
  }

  [[nodiscard]] Index padded_size() const { return padded_size_; }

  // From differences: expanding the square would lose tight clusters to rounding.
  [[nodiscard]] Pack squared_distances(const float* point, Index first) const {
    const float* at = values_.data() + first * dimension_;
    Pack even = Pack::Zero();
    Pack odd = Pack::Zero();
    Index j = 0;
    for (; j + 1 < dimension_; j += 2) {
      even += (load(at + j * kLanes) - point[j]).square();
      odd += (load(at + (j + 1) * kLanes) - point[j + 1]).square();
    }
    if (j < dimension_) even += (load(at + j * kLanes) - point[j]).square();
    return even + odd;
  }

 private:
  Index dimension_ = 0;
  Index padded_size_ = 0;
  Eigen::ArrayXf values_;
};

// Rows are padded to this for `combine_rows`.
constexpr int kRowWidth = 8;

// out = Σ weights[k] · rows.row(k) over the first `count` rows, a multiple of four.
inline void combine_rows(const float* rows, Index length, const float* weights, Index count,
                         float* out) {
  using Part = Lanes<kRowWidth>;
  for (Index j = 0; j < length; j += kRowWidth) {
    Part first = Part::Zero();
    Part second = first;
    Part third = first;
    Part fourth = first;
    const float* at = rows + j;
    for (Index k = 0; k < count; k += 4, at += 4 * length) {
      first += weights[k] * load<kRowWidth>(at);
      second += weights[k + 1] * load<kRowWidth>(at + length);
      third += weights[k + 2] * load<kRowWidth>(at + 2 * length);
      fourth += weights[k + 3] * load<kRowWidth>(at + 3 * length);
    }
    lanes_at<kRowWidth>(out + j) = (first + second) + (third + fourth);
  }
}

}  // namespace lloe
