#include "lloe/refine/near_ties.h"

#include <numbers>

#include "lloe/support/radix_sort.h"

namespace lloe {
namespace {

struct Option {
  float square;  // of its distance from the viewpoint
  Item point;
};
using Pool = std::vector<Option>;  // nearest first

// A random member of the pool, and the one that comes nearest to a random margin from it. The
// margins have heavy tails, so that a point in the wrong place still gets answers that move it far.
std::pair<Item, Item> draw_pair(const Pool& pool, double width, Random& random) {
  const Index size = std::ssize(pool);
  const Index first = random.below(size);
  const double margin = width * std::tan(std::numbers::pi * (random.uniform() - 0.5));
  const double target = pool[first].square * (1 + margin) / (1 - margin);
  Index second = 0;
  if (std::abs(margin) < 1 && target >= pool.front().square && target <= pool.back().square) {
    second = std::ranges::lower_bound(pool, target, {}, &Option::square) - pool.begin();
    Index below = second - 1;
    if (second == first) ++second;
    if (below == first) --below;
    if (second == size ||
        (below >= 0 && target - pool[below].square < pool[second].square - target)) {
      second = below;
    }
  } else {
    second = (first + 1 + random.below(size - 1)) % size;
  }
  return {pool[first].point, pool[second].point};
}

// Of two pairs, that with the wider angle at the viewpoint, whose position it then says more about.
std::pair<Item, Item> informative_pair(const PointsView& points, Item viewpoint, const Pool& pool,
                                       double width, Random& random) {
  const auto opening = [&](std::pair<Item, Item> pair) {
    const auto first = points.row(pair.first) - points.row(viewpoint);
    const auto second = points.row(pair.second) - points.row(viewpoint);
    return -first.dot(second) / (first.squaredNorm() + second.squaredNorm() + 1e-300);
  };
  const auto one = draw_pair(pool, width, random);
  if (std::isinf(width)) return one;
  const auto other = draw_pair(pool, width, random);
  return opening(other) > opening(one) ? other : one;
}

void fill_pool(const PointsView& points, Item viewpoint, const ItemRowsView& neighbours, Index size,
               Random& random, Pool& pool) {
  pool.clear();
  const auto add = [&](Index other) {
    if (other == viewpoint) return;
    const double square = (points.row(other) - points.row(viewpoint)).squaredNorm();
    pool.push_back({static_cast<float>(square), static_cast<Item>(other)});
  };
  if (neighbours.rows() > 0) {
    for (const Item other : neighbours.row(viewpoint)) add(other);
  } else {  // one from each of `size` equal stretches
    size = std::min(size, points.rows());
    for (Index k = 0; k < size; ++k) {
      const Index first = k * points.rows() / size;
      add(first + random.below((k + 1) * points.rows() / size - first));
    }
  }
}

}  // namespace

ItemRows near_tie_questions(const PointsView& points, Items members, Items quotas,
                            const ItemRowsView& neighbours, const NearTieOptions& options,
                            QuestionSet& asked) {
  require_points(points);
  require(std::ssize(members) == points.rows() && std::ssize(quotas) == points.rows() &&
              (neighbours.rows() == 0 || neighbours.rows() == points.rows()),
          "each point needs an item and a quota");
  require_within(neighbours, points.rows());
  const auto named = [&](const Question& own) {
    return Question{members[own.viewpoint], members[own.first], members[own.second]};
  };
  constexpr Index kBlock = 32;
  std::vector<std::vector<Question>> found(ceil_div(points.rows(), kBlock));
  parallel_blocks(points.rows(), kBlock, [&](Index first, Index last) {
    Pool pool;
    Pool spare;
    QuestionSet fresh;
    for (auto viewpoint = static_cast<Item>(first); viewpoint < last; ++viewpoint) {
      Index wanted = quotas[viewpoint];
      if (wanted <= 0) continue;
      Random random(options.seed, viewpoint);
      fill_pool(points, viewpoint, neighbours, options.pool, random, pool);
      radix_sort(pool, spare, &Option::square);
      double width = options.width;
      for (Index tries = 4 * wanted + 8; pool.size() >= 2 && wanted > 0 && tries > 0; --tries) {
        const auto [b, c] = informative_pair(points, viewpoint, pool, width, random);
        const Question question{viewpoint, b, c};
        if (b == c || asked.contains(named(question)) || !fresh.insert(question)) {
          width *= 1.1;  // the nearest ties are used up
          continue;
        }
        found[first / kBlock].push_back(question);
        --wanted;
      }
    }
  });
  Index total = 0;
  for (const auto& part : found) total += std::ssize(part);
  ItemRows rows(total, 3);
  Index row = 0;
  for (const auto& part : found) {
    check_interrupt();
    for (const Question& question : part) {
      asked.insert(named(question));
      rows.row(row++) << question.viewpoint, question.first, question.second;
    }
  }
  return rows;
}

}  // namespace lloe
