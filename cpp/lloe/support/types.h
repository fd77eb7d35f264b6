#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace lloe {

using Index = Eigen::Index;
using Item = std::int32_t;

template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Points cross the interface in double; the hot loops work on float copies.
using Points = RowMatrix<double>;
using FloatRows = RowMatrix<float>;
using ItemRows = RowMatrix<Item>;
using PointsView = Eigen::Ref<const Points>;
using ItemRowsView = Eigen::Ref<const ItemRows>;
using Items = std::span<const Item>;
using Vector = Eigen::VectorXd;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline void require_within(Items items, Index count) {
  for (const Item item : items) require(item >= 0 && item < count, "item number out of range");
}

inline void require_within(const ItemRowsView& rows, Index count) {
  require(rows.size() == 0 || (rows.minCoeff() >= 0 && rows.maxCoeff() < count),
          "item number out of range");
}

// Offsets that cut two parallel arrays into rows.
inline void require_offsets(std::span<const std::int64_t> offsets, size_t size, size_t twin_size) {
  require(!offsets.empty() && offsets.front() == 0 && std::ranges::is_sorted(offsets) &&
              std::cmp_equal(offsets.back(), size) && size == twin_size,
          "row offsets do not match their arrays");
}

inline void require_points(const PointsView& points) {
  require(points.size() > 0 && points.allFinite(), "points must be finite and not empty");
}

constexpr Index ceil_div(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return ceil_div(value, step) * step; }

}  // namespace lloe
