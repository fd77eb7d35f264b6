#pragma once

#include "lloe/support/types.h"

namespace lloe {

// For each query, its `count` nearest points, nearest first, by exhaustive search.
ItemRows nearest_points(const PointsView& queries, const PointsView& points, Index count);

// The members of up to `count` k-means cells, none of them empty.
std::vector<std::vector<Item>> kmeans_cells(const PointsView& points, Index count);

}  // namespace lloe
