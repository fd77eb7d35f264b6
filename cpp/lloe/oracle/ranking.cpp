#include "lloe/oracle/ranking.h"

#include <atomic>

#include "lloe/support/parallel.h"

namespace lloe {

double ranking_error(const PointsView& points, const Rankings& rankings) {
  rankings.validate(points.rows(), points.rows());
  std::atomic<Index> wrong = 0;
  std::atomic<Index> pairs = 0;
  parallel_blocks(std::ssize(rankings.all), 32, [&](Index first, Index last) {
    std::vector<double> squares;
    for (const Ranking& ranking : std::span(rankings.all).subspan(first, last - first)) {
      const auto square = [&](Item item) {
        return (points.row(item) - points.row(ranking.viewpoint)).squaredNorm();
      };
      squares.resize(ranking.order.size());
      std::ranges::transform(ranking.order, squares.begin(), square);
      Index kept = 0;
      Index count = std::ssize(ranking.loose);
      for (const auto [nearer, farther] : ranking.loose) kept += square(nearer) < square(farther);
      ranking.for_blocks([&](Index begin, Index end) {
        count += begin * (end - begin);
        for (Index i = begin; i < end; ++i) {
          for (Index j = 0; j < begin; ++j) kept += squares[j] < squares[i];
        }
      });
      wrong += count - kept;
      pairs += count;
    }
  });
  return static_cast<double>(wrong) / static_cast<double>(pairs);
}

ItemRows ranking_support(const Rankings& rankings, Index members) {
  rankings.validate(members, members);
  ItemRows support = ItemRows::Zero(members, 2);
  for (const Ranking& ranking : rankings.all) {
    const Index length = std::ssize(ranking.order);
    const auto constraints = std::max<Index>(length - 1, 0) + std::ssize(ranking.loose);
    support.row(ranking.viewpoint).array() += static_cast<Item>(constraints);
    for (Index i = 0; i < length && length > 1; ++i) {
      ++support(ranking.order[i], 0);
      support(ranking.order[i], 1) += static_cast<Item>(i + 1 < length || ranking.tied[i] != 0);
    }
    for (const auto [nearer, farther] : ranking.loose) {
      support.row(nearer).array() += 1;
      ++support(farther, 0);
    }
  }
  return support;
}

}  // namespace lloe
