#include "lloe/support/preconditioner.h"

#include "lloe/support/curvature.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/parallel.h"

namespace lloe {

Preconditioner::Preconditioner(const Points& points, const PointsView& centres,
                               const Vector& scales, double damping) {
  constexpr Index kPartSize = 256;
  const auto cells = kmeans_cells(points, std::clamp<Index>(points.rows() / 64, 1, 16));
  bases_.resize(cells.size());
  std::vector<FloatRows> directions(cells.size());
  parallel_for(std::ssize(cells), [&](Index c) {
    using Eigen::placeholders::all;
    const auto curvature = cell_curvature(Points(points(cells[c], all)), centres, damping);
    bases_[c] = (curvature.axes * curvature.lengths.asDiagonal()).cast<float>();
    directions[c].noalias() = curvature.directions.cast<float>() * bases_[c];
  });
  Index offset = 0;
  for (size_t c = 0; c < cells.size(); ++c) {
    for (Index first = 0; first < std::ssize(cells[c]); first += kPartSize) {
      const Index count = std::min(kPartSize, std::ssize(cells[c]) - first);
      Part& part = parts_.emplace_back();
      part.cell = c;
      part.offset = offset;
      part.items.assign(cells[c].begin() + first, cells[c].begin() + first + count);
      part.directions = directions[c].middleRows(first, count);
      part.shrink = part.directions.rowwise().squaredNorm().unaryExpr(&rank_one_shrink<float>);
      part.scale = scales(part.items);
      offset += count;
    }
  }
}

void Preconditioner::Part::flatten(FloatRows& rows) const {
  for (Index i = 0; i < rows.rows(); ++i) {
    rows.row(i) -= shrink[i] * directions.row(i).dot(rows.row(i)) * directions.row(i);
  }
}

void Preconditioner::move(const Points& origin, const Vector& step, Points& points) const {
  const Eigen::Map<const Points> steps(step.data(), origin.rows(), origin.cols());
  parallel_for(std::ssize(parts_), [&](Index p) {
    const Part& part = parts_[p];
    FloatRows rows = steps.middleRows(part.offset, part.scale.size()).cast<float>();
    part.flatten(rows);
    const FloatRows moves = rows * bases_[part.cell].transpose();
    for (Index i = 0; i < moves.rows(); ++i) {
      points.row(part.items[i]) =
          origin.row(part.items[i]) + part.scale[i] * moves.row(i).cast<double>();
    }
  });
}

void Preconditioner::pull_back(const Points& gradient, Vector& derivative) const {
  Eigen::Map<Points> derivatives(derivative.data(), gradient.rows(), gradient.cols());
  parallel_for(std::ssize(parts_), [&](Index p) {
    const Part& part = parts_[p];
    FloatRows rows(part.scale.size(), gradient.cols());
    for (Index i = 0; i < rows.rows(); ++i) {
      rows.row(i) = (part.scale[i] * gradient.row(part.items[i])).cast<float>();
    }
    FloatRows turned = rows * bases_[part.cell];
    part.flatten(turned);
    derivatives.middleRows(part.offset, rows.rows()) = turned.cast<double>();
  });
}

SolverSummary Preconditioner::minimize(const SolverOptions& solver,
                                       const std::function<double(const Points&, Points&)>& loss,
                                       Points& points) const {
  const Points origin = points;
  Points gradient;
  Minimizer minimizer;
  const auto summary =
      minimizer.minimize(points.size(), solver, [&](const Vector& step, Vector& derivative) {
        move(origin, step, points);
        const double value = loss(points, gradient);
        pull_back(gradient, derivative);
        return value;
      });
  move(origin, minimizer.step(), points);
  return summary;
}

}  // namespace lloe
