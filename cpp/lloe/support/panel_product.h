#pragma once

// The one matrix kernel of the block methods. Each entry of a result is summed in the same order
// wherever it lies, so an item's numbers do not depend on the block that it came in.

#include <array>

#include "lloe/support/types.h"

namespace lloe {

// Columns of a panel.
constexpr Index kPanel = 32;

enum class Term : std::uint8_t { kProduct, kSquaredDifference, kAbsoluteDifference };

template <class T>
struct Strided {
  T* data;
  Index stride;  // from one row to the next
};

namespace panel {

using Packet = Eigen::internal::packet_traits<float>::type;
constexpr Index kWidth = Eigen::internal::packet_traits<float>::size;
// As many rows as leave a register for each running sum.
constexpr int kRows = kWidth == 16 ? 8 : 6;

template <Term T>
Packet add_term(const Packet& a, const Packet& b, const Packet& sum) {
  namespace simd = Eigen::internal;
  if constexpr (T == Term::kProduct) return simd::pmadd(a, b, sum);
  const Packet difference = simd::psub(a, b);
  if constexpr (T == Term::kSquaredDifference) return simd::pmadd(difference, difference, sum);
  return simd::padd(sum, simd::pabs(difference));
}

template <Term T, bool Add, int Rows, int Packets>
void tile(Strided<const float> left, Strided<const float> right, Index depth, Strided<float> out) {
  namespace simd = Eigen::internal;
  Packet sums[Rows][Packets];  // NOLINT: std::array would drop the vector type's attributes
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Packets; ++i) {
    const float* at = out.data + i / Packets * out.stride + i % Packets * kWidth;
    sums[i / Packets][i % Packets] = Add ? simd::ploadu<Packet>(at) : simd::pset1<Packet>(0);
  }
  for (Index k = 0; k < depth; ++k) {
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Packets; ++i) {
      Packet& sum = sums[i / Packets][i % Packets];
      sum = add_term<T>(simd::pset1<Packet>(left.data[i / Packets * left.stride + k]),
                        simd::ploadu<Packet>(right.data + k * right.stride + i % Packets * kWidth),
                        sum);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < Rows * Packets; ++i) {
    simd::pstoreu(out.data + i / Packets * out.stride + i % Packets * kWidth,
                  sums[i / Packets][i % Packets]);
  }
}

template <Term T, bool Add, int Rows>
void strip(Strided<const float> left, Strided<const float> right, Index depth, Index columns,
           Strided<float> out) {
  for (Index j = 0; j < columns; j += 2 * kWidth) {
    const auto run = columns - j > kWidth ? tile<T, Add, Rows, 2> : tile<T, Add, Rows, 1>;
    run(left, {right.data + j, right.stride}, depth, {out.data + j, out.stride});
  }
}

}  // namespace panel

// out(i, j) = Σ term(left(i, k), right(k, j)) over k < depth, or += with `Add`. The rows of `right`
// and `out` must have room for `columns` rounded up to 16.
template <Term T = Term::kProduct, bool Add = false>
void panel_product(Strided<const float> left, Index rows, Strided<const float> right, Index depth,
                   Index columns, Strided<float> out) {
  const auto strips = [&]<int Rows>(Index i) {
    for (; i + Rows <= rows; i += Rows) {
      panel::strip<T, Add, Rows>({left.data + i * left.stride, left.stride}, right, depth, columns,
                                 {out.data + i * out.stride, out.stride});
    }
    return i;
  };
  const Index most = strips.template operator()<4>(strips.template operator()<panel::kRows>(0));
  strips.template operator()<1>(strips.template operator()<2>(most));
}

// Points as the columns of panels, each of which is one stretch of memory.
class Panels {
 public:
  Panels() = default;
  explicit Panels(const FloatRows& points)
      : size_(points.rows()),
        depth_(points.cols()),
        values_(FloatRows::Zero(ceil_div(size_, kPanel) * depth_, kPanel)) {
    for (Index first = 0; first < size_; first += kPanel) {
      const Index count = std::min(kPanel, size_ - first);
      values_.block(first / kPanel * depth_, 0, depth_, count) =
          points.middleRows(first, count).transpose();
    }
  }

  // out(i, j) = Σ term(rows(i, k), point j's k). Rows of `out` need room for whole panels.
  template <Term T>
  void against(Strided<const float> rows, Index count, Strided<float> out) const {
    for (Index first = 0; first < size_; first += kPanel) {
      panel_product<T>(rows, count, {values_.data() + first * depth_, kPanel}, depth_,
                       std::min(kPanel, size_ - first), {out.data + first, out.stride});
    }
  }

 private:
  Index size_ = 0, depth_ = 0;
  FloatRows values_;
};

// A row length with room for whole panels, that is no multiple of the cache's period.
constexpr Index panel_stride(Index columns) { return round_up(columns, kPanel) | 16; }

}  // namespace lloe
