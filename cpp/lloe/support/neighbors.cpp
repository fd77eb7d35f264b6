#include "lloe/support/neighbors.h"

#include <bit>
#include <limits>

#include "lloe/support/farthest_first.h"
#include "lloe/support/packed.h"
#include "lloe/support/panel_product.h"
#include "lloe/support/parallel.h"

namespace lloe {

namespace {

// Picks the least of a row of squares, which is padded with infinity.
class Selector {
 public:
  void select(const float* squares, Index size, std::span<Item> nearest) {
    const Index count = std::ssize(nearest);
    // The least of each of a few interleaved parts. The count-th of those bounds the count-th of
    // all.
    const Index parts = std::min(round_up(2 * count, kLanes), round_up(size, kLanes));
    least_.assign(squares, squares + parts);
    for (Index at = parts, part = 0; at < size; at += kLanes) {
      lanes_at(&least_[part]) = load(&least_[part]).min(load(squares + at));
      part = part + kLanes == parts ? 0 : part + kLanes;
    }
    std::nth_element(least_.begin(), least_.begin() + count - 1, least_.end());
    const float bound = least_[count - 1];
    kept_.resize(std::max<size_t>(kept_.size(), size + kLanes));
    Index found = 0;
    for (Index at = 0; at < size; at += kLanes) {
      if (load(squares + at).minCoeff() > bound) continue;
      for (Index i = at; i < std::min(at + kLanes, size); ++i) {
        // Squares are never negative, so their bits sort as they do.
        kept_[found] = std::uint64_t{std::bit_cast<std::uint32_t>(squares[i])} << 32U |
                       static_cast<std::uint64_t>(i);
        found += static_cast<Index>(!(squares[i] > bound));
      }
    }
    if (found > 4 * count) {  // many are tied
      std::nth_element(kept_.begin(), kept_.begin() + count, kept_.begin() + found);
      found = count;
    }
    std::sort(kept_.begin(), kept_.begin() + found);
    for (Index k = 0; k < std::min(count, found); ++k)
      nearest[k] = static_cast<Item>(kept_[k] & 0xffffffffU);
  }

 private:
  std::vector<float> least_;
  std::vector<std::uint64_t> kept_;
};

}  // namespace

ItemRows nearest_points(const PointsView& queries, const PointsView& points, Index count) {
  require_points(points);
  require(queries.cols() == points.cols() && queries.allFinite(), "queries must match the points");
  require(count >= 1 && count <= points.rows(), "more neighbours than points");
  const Panels panels(points.cast<float>());
  const FloatRows from = queries.cast<float>();
  const Index size = points.rows();
  ItemRows nearest = ItemRows::Zero(queries.rows(), count);
  constexpr Index kQueries = 8;
  const Index block = round_up(1 + (Index{1} << 22) / points.size(), kQueries);
  parallel_blocks(queries.rows(), block, [&](Index begin, Index end) {
    Selector selector;
    FloatRows squares(kQueries, panel_stride(size));
    for (Index first = begin; first < end; first += kQueries) {
      const Index rows = std::min(kQueries, end - first);
      panels.against<Term::kSquaredDifference>({&from(first, 0), from.cols()}, rows,
                                               {squares.data(), squares.cols()});
      squares.rightCols(squares.cols() - size).setConstant(std::numeric_limits<float>::infinity());
      for (Index i = 0; i < rows; ++i)
        selector.select(&squares(i, 0), size, {&nearest(first + i, 0), static_cast<size_t>(count)});
    }
  });
  return nearest;
}

std::vector<std::vector<Item>> kmeans_cells(const PointsView& points, Index count) {
  // Seeding from a part of the points keeps outliers from taking every cell.
  const Index sample = std::min(points.rows(), 8 * count);
  Points centres = points(farthest_first(points.topRows(sample), count), Eigen::placeholders::all);
  std::vector<std::vector<Item>> cells;
  for (int round = 0; round < 3; ++round) {
    const ItemRows nearest = nearest_points(points, centres, 1);
    cells.assign(centres.rows(), {});
    for (Item i = 0; i < points.rows(); ++i) cells[nearest(i, 0)].push_back(i);
    std::erase_if(cells, [](const auto& cell) { return cell.empty(); });
    centres.setZero(std::ssize(cells), points.cols());
    for (Index c = 0; c < centres.rows(); ++c) {
      for (const Item i : cells[c]) centres.row(c) += points.row(i);
      centres.row(c) /= static_cast<double>(cells[c].size());
    }
  }
  return cells;
}

}  // namespace lloe
