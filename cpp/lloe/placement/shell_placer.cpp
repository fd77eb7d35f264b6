#include "lloe/placement/shell_placer.h"

namespace lloe {

ShellPlacer::ShellPlacer(const Oracle& oracle, Items members, const PointsView& points,
                         const Rankings& anchors, Index shells)
    : collector_(oracle, members, anchors),
      solver_(points, anchors, shells),
      dimension_(points.cols()),
      shells_(shells),
      oracle_size_(Index{std::ranges::max(members)} + 1),
      built_in_(oracle.built_in()) {}

void ShellPlacer::require_items(const Asker& asker, Items items) const {
  require(asker.oracle().size() >= oracle_size_ && asker.oracle().built_in() == built_in_,
          "this is not the placer's oracle");
  require_within(items, asker.oracle().size());
}

// At the far end of most rankings, shells say how far an item is but hardly in which direction.
bool ShellPlacer::far_out(std::span<const Place> places) const {
  Index at_end = 0;
  for (Index a = 0; a < std::ssize(places); ++a) {
    const Item blocks = collector_.blocks(a);
    at_end += static_cast<Index>(places[a].low >= blocks - blocks / 100 &&
                                 places[a].low <= places[a].high);
  }
  return 2 * at_end > std::ssize(places);
}

ShellPlacement ShellPlacer::place(Asker& asker, Items items, int votes, Index allowance) const {
  require_items(asker, items);
  const Index count = std::ssize(items);
  ShellPlacement result;
  result.points.resize(count, dimension_);
  result.uncertain.resize(count);
  const CollectOptions options{.shells = shells_, .votes = votes, .allowance = allowance};
  const Index small = std::clamp<Index>(16384 / shells_, 32, 256);
  asker.for_blocks(count, small, (Index{1} << 17) / shells_, [&](Index first, Index last) {
    Recycled<Place> places;
    const auto used =
        collector_.collect(asker, items.subspan(first, last - first), options, places);
    parallel_blocks(last - first, small, [&](Index begin, Index end) {
      ShellSolver::Workspace work(solver_);
      for (Index i = begin; i < end; ++i) {
        const auto own = std::span(places).subspan(i * collector_.anchors(), used[i]);
        const std::span point(&result.points(first + i, 0), dimension_);
        solver_.solve(own, work, point);
        result.uncertain[first + i] =
            static_cast<std::uint8_t>(std::isnan(point[0]) || far_out(own));
      }
    });
  });
  return result;
}

std::pair<Points, Points> ShellPlacer::bounds(Asker& asker, Items items, int votes,
                                              Index allowance) const {
  require_items(asker, items);
  Points inner = Points::Constant(std::ssize(items), collector_.anchors(),
                                  std::numeric_limits<double>::quiet_NaN());
  Points outer = inner;
  const CollectOptions options{.shells = shells_, .votes = votes, .allowance = allowance};
  asker.for_blocks(inner.rows(), 128, 2048, [&](Index first, Index last) {
    Recycled<Place> places;
    const auto used =
        collector_.collect(asker, items.subspan(first, last - first), options, places);
    for (Index i = 0; i < last - first; ++i) {
      for (Index a = 0; a < used[i]; ++a) {
        const Place place = places[i * inner.cols() + a];
        if (!solver_.radii(a).bounds(place)) continue;
        inner(first + i, a) = solver_.radii(a).inner(place);
        outer(first + i, a) = solver_.radii(a).outer(place);
      }
    }
  });
  return {inner, outer};
}

}  // namespace lloe
