#include "lloe/placement/shell_solver.h"

#include "lloe/support/curvature.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/placeable.h"

namespace lloe {
namespace {

constexpr int kShellHistory = 3;
// The solver stops this many standard errors, for each coordinate, from the optimum. An item that
// is slow to converge is held in weak directions only, which matter less, and settles for more.
constexpr double kShellTolerance = 0.35, kSlowTolerance = 1.1;
constexpr int kSlowFrom = 8;
constexpr int kShellEvaluations = 100;

}  // namespace

ShellSolver::ShellSolver(const ShellModel& model)
    : model_(model), dimension_(model.points.cols()), usual_(model.usual) {
  const auto members =
      kmeans_cells(model.points, std::clamp<Index>(model.points.rows() / 32, 1, 16));
  cells_.resize(members.size());
  parallel_for(std::ssize(cells_), [&](Index c) {
    const ShellFrame frame = model.frame(members[c]);
    Cell& cell = cells_[c];
    cell.centre = frame.centre;
    cell.anchors = AnchorSet(frame.anchors);
    cell.axes = padded_rows(Points(frame.axes.transpose()), kRowWidth);
    cell.axes.conservativeResizeLike(FloatRows::Zero(cell.axes.cols(), cell.axes.cols()));
    cell.lengths.setZero(cell.anchors.padded_dimension());
    cell.lengths.head(dimension_) = frame.lengths.cast<float>();
    cell.reach.setZero(cell.anchors.padded_size());
    cell.reach.head(frame.anchors.rows()) = frame.anchors.rowwise().norm().cast<float>();
  });
}

ShellSolver::Workspace::Workspace(const ShellSolver& solver)
    : shells(solver.cells_[0].anchors.padded_size()),
      scratch(shells.weight),
      start(Eigen::ArrayXf::Zero(solver.cells_[0].anchors.padded_dimension())),
      point(start),
      gradient(start),
      direction(start),
      lengths(start),
      minimizer(kShellHistory) {}

bool ShellSolver::fill_shells(const Places& places, Index item, Shells& shells) const {
  const Index used = places.used[item];
  shells.count = round_up(std::max(used, usual_), kLanes);
  const float firmest = 1 / model_.least_variance;
  Index bounded = 0;
  bool enclosed = false;
  for (Index a = 0; a < used; ++a) {
    const ShellRadii& radii = model_.radii[a];
    const Place place = places.at(a, item);
    const bool bounds = radii.bounds(place);
    bounded += static_cast<Index>(bounds);
    enclosed |= place.high < radii.pivots();
    shells.inner[a] = radii.inner(place);
    shells.outer[a] = radii.outer(place);
    shells.radius[a] = radii.radius(place);
    shells.weight[a] = model_.weight(a, place);
    shells.wall[a] = bounds ? firmest - shells.weight[a] : 0;
  }
  for (Index a = used; a < shells.count; ++a) shells.weight[a] = shells.wall[a] = 0;
  return can_place(bounded, enclosed, dimension_, 2 * usual_);
}

const ShellSolver::Cell& ShellSolver::nearest_cell(const Shells& shells) const {
  const Cell* nearest = cells_.data();
  float least = std::numeric_limits<float>::infinity();
  for (const Cell& cell : cells_) {
    Pack sum = Pack::Zero();
    for (Index a = 0; a < shells.count; a += kLanes) {
      sum += load(&shells.weight[a]) * (load(&cell.reach[a]) - load(&shells.radius[a])).square();
    }
    const float misfit = sum.sum();
    nearest = misfit < least ? &cell : nearest;
    least = std::min(least, misfit);
  }
  return *nearest;
}

// The point so far, or the cell's centre if that fits better.
void ShellSolver::choose_start(const Cell& cell, std::span<const double> point,
                               Workspace& work) const {
  const Shells& shells = work.shells;
  Pack at_centre = Pack::Zero();
  for (Index a = 0; a < shells.count; a += kLanes)
    at_centre += weighted_shells(shells, a, load(&cell.reach[a])).value;
  const auto loss = [&] {
    return cell.anchors.loss(weighted_shells, shells, work.start.data(), work.scratch.data(),
                             work.gradient.data());
  };
  const Eigen::RowVectorXf offset =
      (Eigen::Map<const Eigen::RowVectorXd>(point.data(), dimension_) - cell.centre).cast<float>();
  for (Index j = 0; j < dimension_; ++j)
    work.start[j] = cell.axes.row(j).head(dimension_).dot(offset);
  work.loss = loss();
  if (work.loss <= at_centre.sum()) return;
  work.start.setZero();
  work.loss = loss();
}

void ShellSolver::solve(const Places& places, Index item, Workspace& work,
                        std::span<double> point) const {
  const Shells& shells = work.shells;
  if (!fill_shells(places, item, work.shells)) {
    std::ranges::fill(point, std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const Cell& cell = nearest_cell(shells);
  choose_start(cell, point, work);

  // With the weights as derivatives, the gradient sums the directions from the anchors.
  const float total = cell.anchors.loss(
      [](const Shells& all, Index at, const Pack&) {
        return ShellTerms{load(&all.weight[at]), load(&all.weight[at])};
      },
      shells, work.start.data(), work.scratch.data(), work.direction.data());
  work.direction *= cell.lengths / total;
  work.lengths = cell.lengths / std::sqrt(total);
  const float shrink = rank_one_shrink(work.direction.square().sum());
  const auto flatten = [&](Eigen::ArrayXf& vector) {
    vector -= shrink * (work.direction * vector).sum() * work.direction;
  };
  const auto move = [&](const Vector& step) {
    work.point = step.cast<float>();
    flatten(work.point);
    work.point = work.start + work.lengths * work.point;
  };

  int evaluations = 0;
  const double slow_gradient = kSlowTolerance * std::sqrt(static_cast<double>(dimension_));
  const SolverOptions options{
      .max_evaluations = kShellEvaluations,
      .gradient_tolerance = kShellTolerance * std::sqrt(static_cast<double>(dimension_)),
      .loss_tolerance = 1e-3};
  work.minimizer.minimize(work.start.size(), options, [&](const Vector& step, Vector& derivative) {
    if (++evaluations > 1) {
      move(step);
      work.loss = cell.anchors.loss(weighted_shells, shells, work.point.data(), work.scratch.data(),
                                    work.gradient.data());
    }
    work.gradient *= work.lengths;
    flatten(work.gradient);
    derivative = work.gradient.cast<double>();
    if (evaluations >= kSlowFrom && derivative.norm() < slow_gradient) derivative.setZero();
    return work.loss;
  });
  move(work.minimizer.step());
  combine_rows(cell.axes.data(), cell.axes.cols(), work.point.data(), cell.axes.rows(),
               work.gradient.data());
  for (Index j = 0; j < dimension_; ++j) point[j] = cell.centre[j] + work.gradient[j];
}

void solve_equation_two(const PointsView& anchors, const PointsView& inner, const PointsView& outer,
                        const SolverOptions& options, Points& points) {
  require_points(anchors);
  require(inner.cols() == anchors.rows() && outer.cols() == anchors.rows() &&
              inner.rows() == points.rows() && outer.rows() == points.rows() &&
              points.cols() == anchors.cols(),
          "each point needs an inner and an outer radius for each anchor");
  const AnchorSet set(anchors);
  const Index dimension = anchors.cols();
  parallel_blocks(points.rows(), 16, [&](Index first, Index last) {
    Minimizer minimizer;
    Eigen::ArrayXf scratch(set.padded_size());
    Eigen::ArrayXf point = Eigen::ArrayXf::Zero(set.padded_dimension());
    Eigen::ArrayXf gradient = point;
    for (Index i = first; i < last; ++i) {
      Shells shells(set.padded_size());
      shells.count = set.padded_size();
      for (Index a = 0; a < anchors.rows(); ++a) {
        if (!std::isfinite(inner(i, a) + outer(i, a))) continue;
        shells.inner[a] = static_cast<float>(inner(i, a));
        shells.outer[a] = static_cast<float>(outer(i, a));
        shells.weight[a] = 1;
      }
      shells.radius = (shells.inner + shells.outer) / 2;
      minimizer.minimize(dimension, options, [&](const Vector& step, Vector& derivative) {
        point.head(dimension) = (points.row(i).transpose() + step).cast<float>();
        const float loss =
            set.loss(equation_two, shells, point.data(), scratch.data(), gradient.data());
        derivative = gradient.head(dimension).cast<double>();
        return loss;
      });
      points.row(i) += minimizer.step().transpose();
    }
  });
}

}  // namespace lloe
