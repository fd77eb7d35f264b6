#include "lloe/placement/shell_radii.h"

#include <numeric>

#include "lloe/support/isotonic.h"

namespace lloe {

ShellRadii::ShellRadii(const PointsView& points, const Ranking& ranking) {
  std::vector<double> distances;
  distances.reserve(ranking.order.size());
  for (const Item item : ranking.order) {
    distances.push_back((points.row(item) - points.row(ranking.viewpoint)).norm());
  }
  // Each block of ties is one observation.
  Isotonic fit;
  std::vector<Item> firsts;
  ranking.for_blocks([&](Index first, Index last) {
    fit.add(std::accumulate(&distances[first], distances.data() + last, 0.0),
            static_cast<double>(last - first));
    firsts.push_back(ranking.order[first]);
  });
  edges_.push_back(0);
  double squares = 0;
  auto distance = distances.begin();
  Index first = 0;
  for (const Isotonic::Pool& pool : fit.pools()) {
    const Index last = first + pool.observations - 1;
    const auto keep = [&](Index block) {
      if (!pivots_.empty() && pivots_.back() == firsts[block]) return;
      pivots_.push_back(firsts[block]);
      edges_.push_back(static_cast<float>(pool.mean()));
    };
    // A ranking's ends stay, since what lies beyond them is treated apart.
    if (first == 0) keep(0);
    keep((first + last) / 2);
    if (last + 1 == std::ssize(firsts)) keep(last);
    first = last + 1;
    for (auto i = static_cast<Index>(pool.weight); i > 0; --i)
      squares += std::pow(*distance++ - pool.mean(), 2);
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
