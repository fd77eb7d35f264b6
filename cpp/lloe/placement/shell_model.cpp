#include "lloe/placement/shell_model.h"

#include "lloe/support/curvature.h"
#include "lloe/support/linalg.h"

namespace lloe {
namespace {

constexpr double kShellDamping = 0.03;
// Of the variance that the misfit adds to a squared radius: little, as most of that is predictable.
constexpr double kRidge = 0.01;

}  // namespace

ShellModel::ShellModel(const PointsView& reference, const Rankings& rankings, Index shells)
    : points(reference),
      anchors(std::ssize(rankings.all), points.cols()),
      usual(std::min(shells, anchors.rows())),
      radii(anchors.rows()) {
  require_points(points);
  require(usual >= 1, "placement needs an anchor");
  rankings.validate(points.rows(), points.rows());
  parallel_blocks(anchors.rows(), 1 + 16384 / points.rows(), [&](Index first, Index last) {
    for (Index a = first; a < last; ++a) {
      anchors.row(a) = points.row(rankings.all[a].viewpoint);
      radii[a] = ShellRadii(points, rankings.all[a]);
    }
  });
  // A shell thinner than most is no more exact than the reference that bounds it.
  std::vector<float> variances;
  for (const ShellRadii& own : radii) {
    for (Item k = 0; k <= own.pivots(); k += 1 + own.pivots() / 64)
      variances.push_back(own.variance({.low = k, .high = k}));
  }
  const auto median = variances.begin() + std::ssize(variances) / 2;
  std::nth_element(variances.begin(), median, variances.end());
  least_variance = *median;

  learn_start(rankings);
}

// A ridge regression of the reference's points on their own squared radii. For exact data that is
// trilateration. Otherwise it also learns which anchors err together, which the loss cannot know.
void ShellModel::learn_start(const Rankings& rankings) {
  Points squares(usual, points.rows());
  parallel_blocks(usual, 1 + 16384 / points.rows(), [&](Index first, Index last) {
    for (Index a = first; a < last; ++a) {
      const Ranking& ranking = rankings.all[a];
      const ShellRadii& own = radii[a];
      squares.row(a).setConstant(std::pow(own.missing_radius(), 2));
      squares(a, ranking.viewpoint) = std::pow(own.radius({.low = 0, .high = 0}), 2);
      Item passed = 0;
      bool at_pivot = false;
      for (size_t i = 0; i < ranking.order.size(); ++i) {
        const bool pivot = passed < own.pivots() && ranking.order[i] == own.pivot_rows()[passed];
        passed += static_cast<Item>(pivot);
        at_pivot = pivot || (at_pivot && ranking.tied[i] != 0);
        const float radius =
            own.radius({.low = passed, .high = passed - static_cast<Item>(at_pivot)});
        squares(a, ranking.order[i]) = radius * radius;
      }
    }
  });
  mean_squares = squares.rowwise().mean();
  squares.colwise() -= mean_squares;
  mean = points.colwise().mean();
  Points gram = gram_matrix(squares);
  const double noise =
      4 * mean_squares.mean() * least_variance * static_cast<double>(points.rows());
  gram.diagonal().array() += kRidge * noise + 1e-4 * gram.diagonal().mean() + 1e-100;
  regression = solve_positive(gram, product(squares, Points(points.rowwise() - mean)));
}

ShellFrame ShellModel::frame(Items rows) const {
  const Points members = points(rows, Eigen::placeholders::all);
  const auto curvature = cell_curvature(members, anchors.topRows(usual), kShellDamping);
  const Eigen::RowVectorXd centre = members.colwise().mean();
  return {.centre = centre,
          .axes = curvature.axes,
          .lengths = curvature.lengths,
          .anchors = product(Points(anchors.rowwise() - centre), curvature.axes),
          .mean = (mean - centre) * curvature.axes,
          .regression = product(regression, curvature.axes)};
}

}  // namespace lloe
