#include "lloe/placement/shell_placer.h"

namespace lloe {

namespace {

ShellCollector collector_for(const Oracle& oracle, Items members, const Rankings& anchors,
                             const ShellModel& model) {
  require_within(members, oracle.size());
  require(std::ssize(members) == model.points.rows(), "each member needs a point");
  std::vector<Item> viewpoints;
  std::vector<std::vector<Sighting>> pivots(anchors.all.size());
  for (size_t a = 0; a < pivots.size(); ++a) {
    viewpoints.push_back(members[anchors.all[a].viewpoint]);
    for (const Item row : model.radii[a].pivot_rows()) pivots[a].emplace_back(members[row]);
  }
  return {oracle, std::move(viewpoints), std::move(pivots), model.usual};
}

}  // namespace

ShellPlacer::ShellPlacer(const Oracle& oracle, Items members, const PointsView& points,
                         const Rankings& anchors, Index shells)
    : model_(points, anchors, shells),
      collector_(collector_for(oracle, members, anchors, model_)),
      blocks_(model_),
      finisher_(model_),
      oracle_size_(Index{std::ranges::max(members)} + 1),
      built_in_(oracle.built_in()) {}

void ShellPlacer::require_items(const Asker& asker, Items items) const {
  require(asker.oracle().size() >= oracle_size_ && asker.oracle().built_in() == built_in_,
          "this is not the placer's oracle");
  require_within(items, asker.oracle().size());
}

// At the far end of most rankings, shells say how far an item is but hardly in which direction.
bool ShellPlacer::far_out(const Places& places, Index item) const {
  Index at_end = 0;
  const Index tried = std::min<Index>(places.used[item], 64);
  for (Index a = 0; a < tried; ++a) {
    const Item pivots = model_.radii[a].pivots();
    const Place place = places.at(a, item);
    at_end += static_cast<Index>(place.low >= pivots - pivots / 100 && place.low == place.high);
  }
  return 2 * at_end > tried;
}

ShellPlacement ShellPlacer::place(Asker& asker, Items items, int votes, Index allowance,
                                  int steps) const {
  require_items(asker, items);
  const Index count = std::ssize(items);
  const Index dimension = model_.points.cols();
  ShellPlacement result;
  result.points.resize(count, dimension);
  result.uncertain.resize(count);
  const Index small = std::clamp<Index>(32768 / model_.usual / kPanel * kPanel, 2 * kPanel, 256);
  asker.for_blocks(count, small, (Index{1} << 17) / model_.usual, [&](Index first, Index last) {
    Places places;
    collector_.collect(asker, items.subspan(first, last - first), {votes, allowance}, places);
    parallel_blocks(last - first, small, [&](Index begin, Index end) {
      std::optional<ShellSolver::Workspace> work;
      for (Index at = begin; at < end; at += kPanel) {
        std::array<std::uint8_t, kPanel> finished{};
        const Index stop = std::min(at + kPanel, end);
        blocks_.solve(places, at, stop - at, steps, &result.points(first + at, 0), finished.data());
        for (Index i = at; i < stop; ++i) {
          const std::span point(&result.points(first + i, 0), dimension);
          if (finished[i - at] == 0) {
            if (!work) work.emplace(finisher_);
            finisher_.solve(places, i, *work, point);
          }
          result.uncertain[first + i] =
              static_cast<std::uint8_t>(std::isnan(point[0]) || far_out(places, i));
        }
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
  asker.for_blocks(inner.rows(), 128, 2048, [&](Index first, Index last) {
    Places places;
    collector_.collect(asker, items.subspan(first, last - first), {votes, allowance}, places);
    for (Index i = 0; i < last - first; ++i) {
      for (Index a = 0; a < places.used[i]; ++a) {
        const Place place = places.at(a, i);
        if (!model_.radii[a].bounds(place)) continue;
        inner(first + i, a) = model_.radii[a].inner(place);
        outer(first + i, a) = model_.radii[a].outer(place);
      }
    }
  });
  return {inner, outer};
}

}  // namespace lloe
