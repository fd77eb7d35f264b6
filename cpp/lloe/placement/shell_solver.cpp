#include "lloe/placement/shell_solver.h"

#include "lloe/support/curvature.h"
#include "lloe/support/linalg.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/placeable.h"

namespace lloe {
namespace {

constexpr double kShellDamping = 0.03;
constexpr int kShellHistory = 3;
// The solver stops this many standard errors, for each coordinate, from the optimum. An item that
// is slow to converge is held in weak directions only, which matter less, and settles for more.
constexpr double kShellTolerance = 0.35, kSlowTolerance = 1.1;
constexpr int kSlowFrom = 8;
constexpr int kShellEvaluations = 100;

// The linear map from squared radii to the point, by least squares in (x, |x|²). The reference's
// covariance is the prior, so that directions which the anchors hardly span stay put.
Points trilateration_map(const Points& anchors, const PointsView& covariance, double noise) {
  const Points design = -2 * (anchors.rowwise() - anchors.colwise().mean());
  const Points spread = product(design, covariance);
  const Points system = transposed_product(spread, spread) + noise * covariance;
  return product(product(spread, pseudo_inverse(system)), covariance);
}

}  // namespace

ShellSolver::ShellSolver(const PointsView& points, const Rankings& anchors, Index usual)
    : dimension_(points.cols()), usual_(std::min(usual, std::ssize(anchors.all))) {
  require_points(points);
  require(usual_ >= 1, "placement needs an anchor");
  anchors.validate(points.rows(), points.rows());
  Points centres(std::ssize(anchors.all), dimension_);
  std::vector<float> variances;
  for (const Ranking& ranking : anchors.all) {
    centres.row(std::ssize(radii_)) = points.row(ranking.viewpoint);
    const ShellRadii& radii = radii_.emplace_back(points, ranking);
    for (Item k = 0; k <= radii.blocks(); k += 1 + radii.blocks() / 64) {
      variances.push_back(radii.variance({.low = k, .high = k}));
    }
  }
  // A shell thinner than most is no more exact than the reference that bounds it.
  const auto median = variances.begin() + std::ssize(variances) / 2;
  std::nth_element(variances.begin(), median, variances.end());
  least_variance_ = *median;

  const Points own = points;
  const Points centred = own.rowwise() - own.colwise().mean();
  const Points covariance =
      transposed_product(centred, centred) / static_cast<double>(points.rows());
  const double noise = 16 * least_variance_ * covariance.trace();
  const Points trilateration = trilateration_map(centres.topRows(usual_), covariance, noise);
  const auto members = kmeans_cells(own, std::clamp<Index>(points.rows() / 32, 1, 16));
  cells_.resize(members.size());
  parallel_for(std::ssize(cells_), [&](Index c) {
    cells_[c] =
        make_cell(Points(own(members[c], Eigen::placeholders::all)), centres, trilateration);
  });
}

ShellSolver::Cell ShellSolver::make_cell(const PointsView& members, const PointsView& anchors,
                                         const PointsView& trilateration) const {
  const auto curvature = cell_curvature(members, anchors.topRows(usual_), kShellDamping);
  Cell cell;
  cell.centre = members.colwise().mean();
  const Points turned = product(Points(anchors.rowwise() - cell.centre), curvature.axes);
  cell.anchors = AnchorSet(turned);
  cell.axes = padded_rows(Points(curvature.axes.transpose()), kRowWidth);
  cell.axes.conservativeResizeLike(FloatRows::Zero(cell.axes.cols(), cell.axes.cols()));
  cell.lengths.setZero(cell.anchors.padded_dimension());
  cell.lengths.head(dimension_) = curvature.lengths.cast<float>();
  cell.reach.setZero(cell.anchors.padded_size());
  cell.reach.head(turned.rows()) = turned.rowwise().norm().cast<float>();
  cell.trilateration = padded_rows(product(trilateration, curvature.axes), kRowWidth);
  cell.trilateration.conservativeResizeLike(
      FloatRows::Zero(round_up(usual_, kLanes), cell.axes.cols()));
  return cell;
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

bool ShellSolver::fill_shells(std::span<const Place> places, Shells& shells) const {
  const Index used = std::ssize(places);
  shells.count = round_up(std::max(used, usual_), kLanes);
  const float firmest = 1 / least_variance_;
  Index bounded = 0;
  bool enclosed = false;
  for (Index a = 0; a < used; ++a) {
    const ShellRadii& radii = radii_[a];
    const Place place = places[a];
    const bool bounds = radii.bounds(place);
    bounded += static_cast<Index>(bounds);
    enclosed |= place.high < radii.blocks();
    shells.inner[a] = radii.inner(place);
    shells.outer[a] = radii.outer(place);
    shells.radius[a] = radii.radius(place);
    shells.weight[a] = bounds ? 1 / std::max(radii.variance(place), least_variance_) : 0;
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

// Trilateration, or the cell's centre if that fits better.
void ShellSolver::choose_start(const Cell& cell, Workspace& work) const {
  const Shells& shells = work.shells;
  Pack at_centre = Pack::Zero();
  for (Index a = 0; a < shells.count; a += kLanes) {
    const Pack reach = load(&cell.reach[a]);
    at_centre += weighted_shells(shells, a, reach).value;
    const Pack known = (load(&shells.weight[a]) * 1e20F).min(1.0F);
    lanes_at(&work.scratch[a]) = known * (load(&shells.radius[a]).square() - reach.square());
  }
  combine_rows(cell.trilateration.data(), work.start.size(), work.scratch.data(),
               round_up(usual_, kLanes), work.start.data());
  const auto loss = [&] {
    return cell.anchors.loss(weighted_shells, shells, work.start.data(), work.scratch.data(),
                             work.gradient.data());
  };
  work.loss = loss();
  if (work.loss <= at_centre.sum()) return;
  work.start.setZero();
  work.loss = loss();
}

void ShellSolver::solve(std::span<const Place> places, Workspace& work,
                        std::span<double> point) const {
  const Shells& shells = work.shells;
  if (!fill_shells(places, work.shells)) {
    std::ranges::fill(point, std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const Cell& cell = nearest_cell(shells);
  choose_start(cell, work);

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
