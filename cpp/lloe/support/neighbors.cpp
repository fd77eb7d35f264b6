#include "lloe/support/neighbors.h"

#include <limits>

#include "lloe/support/farthest_first.h"
#include "lloe/support/packed.h"
#include "lloe/support/parallel.h"

namespace lloe {

ItemRows nearest_points(const PointsView& queries, const PointsView& points, Index count) {
  require_points(points);
  require(queries.cols() == points.cols() && queries.allFinite(), "queries must match the points");
  require(count >= 1 && count <= points.rows(), "more neighbours than points");
  const PackedPoints packed(points);
  const FloatRows from = queries.cast<float>();
  ItemRows nearest = ItemRows::Zero(queries.rows(), count);
  const Index block = std::max<Index>(1, (Index{1} << 22) / points.size());
  parallel_blocks(queries.rows(), block, [&](Index first, Index last) {
    std::vector<std::pair<float, Item>> kept;
    for (Index query = first; query < last; ++query) {
      kept.clear();
      float bound = std::numeric_limits<float>::infinity();
      for (Index at = 0; at < points.rows(); at += kLanes) {
        const Pack squares = packed.squared_distances(&from(query, 0), at);
        if (squares.minCoeff() > bound) continue;
        for (Index lane = 0; lane < std::min<Index>(kLanes, points.rows() - at); ++lane) {
          if (squares[lane] <= bound) kept.emplace_back(squares[lane], at + lane);
        }
        if (std::ssize(kept) < 2 * count) continue;
        std::nth_element(kept.begin(), kept.begin() + count - 1, kept.end());
        kept.resize(count);
        bound = kept.back().first;
      }
      std::sort(kept.begin(), kept.end());
      for (Index k = 0; k < std::min(count, std::ssize(kept)); ++k) {
        nearest(query, k) = kept[k].second;
      }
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
