#include "lloe/placement/shell_radii.h"

namespace lloe {

ShellRadii::ShellRadii(const PointsView& points, const Ranking& ranking) {
  std::vector<double> distances;
  distances.reserve(ranking.order.size());
  for (const Item item : ranking.order) {
    distances.push_back((points.row(item) - points.row(ranking.viewpoint)).norm());
  }
  // Pool adjacent violators, with each block of ties as one observation.
  struct Pool {
    double sum = 0;
    Index entries = 0, blocks = 0;
    [[nodiscard]] double mean() const { return sum / static_cast<double>(entries); }
  };
  std::vector<Pool> pools;
  ranking.for_blocks([&](Index first, Index last) {
    Pool pool{.entries = last - first, .blocks = 1};
    for (Index i = first; i < last; ++i) pool.sum += distances[i];
    for (; !pools.empty() && pools.back().mean() > pool.mean(); pools.pop_back()) {
      pool.sum += pools.back().sum;
      pool.entries += pools.back().entries;
      pool.blocks += pools.back().blocks;
    }
    pools.push_back(pool);
  });
  edges_.push_back(0);
  double squares = 0;
  auto distance = distances.begin();
  for (const Pool& pool : pools) {
    edges_.insert(edges_.end(), pool.blocks, static_cast<float>(pool.mean()));
    for (Index i = 0; i < pool.entries; ++i) squares += std::pow(*distance++ - pool.mean(), 2);
  }
  const Index count = std::ssize(edges_) - 1;
  if (count == 0) {
    edges_.push_back(0);
    return;
  }
  misfit_ += static_cast<float>(squares / static_cast<double>(distances.size()));
  // An item beyond an end of the ranking is most likely close to that end. In high dimensions that
  // holds at the near end too, where the midpoint to zero would be far out.
  const Index reach = std::min<Index>(10, count - 1);
  const float least = reach < 10 ? edges_[count] / 4 : 0;
  edges_[0] = std::max(0.0F, edges_[1] - std::max(least, (edges_[1 + reach] - edges_[1]) / 3));
  edges_.push_back(edges_[count] + std::max(least, (edges_[count] - edges_[count - reach]) / 3));
}

}  // namespace lloe
