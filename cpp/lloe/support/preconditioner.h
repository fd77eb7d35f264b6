#pragma once

#include <functional>

#include "lloe/support/lbfgs.h"

namespace lloe {

// L-BFGS over points that are held by their distances to some centres. Each point's variables pass
// through its Gauss-Newton matrix to the power −½, in the form that CellCurvature gives.
class Preconditioner {
 public:
  // `scales` is each point's step size, were it held alike in all directions.
  Preconditioner(const Points& points, const PointsView& centres, const Vector& scales,
                 double damping);

  // loss(points, gradient) returns the value.
  SolverSummary minimize(const SolverOptions& solver,
                         const std::function<double(const Points&, Points&)>& loss,
                         Points& points) const;

 private:
  // Some of the points of one cell.
  struct Part {
    size_t cell = 0;
    Index offset = 0;
    std::vector<Item> items;
    FloatRows directions;
    Eigen::VectorXf shrink;
    Vector scale;

    void flatten(FloatRows& rows) const;
  };

  void move(const Points& origin, const Vector& step, Points& points) const;
  void pull_back(const Points& gradient, Vector& derivative) const;

  std::vector<FloatRows> bases_;
  std::vector<Part> parts_;
};

}  // namespace lloe
