#include "lloe/support/curvature.h"

#include "lloe/support/linalg.h"

namespace lloe {

CellCurvature cell_curvature(const PointsView& points, const PointsView& centres, double damping) {
  const Points x = points.rowwise() - points.row(0);
  const Points c = centres.rowwise() - points.row(0);
  Points squares = -2 * product(x, Points(c.transpose()));
  squares.colwise() += x.rowwise().squaredNorm();
  squares.rowwise() += c.rowwise().squaredNorm().transpose();
  // A centre on top of a point gives it no direction.
  const double floor = 1e-10 * squares.mean() + 1e-100;
  const Points inverse = (squares.array() > floor).select(squares.cwiseInverse(), 0.0);

  const double share = 1 / static_cast<double>(centres.rows());
  const Points factors = share * inverse.cwiseSqrt();
  const Points directions = factors.rowwise().sum().asDiagonal() * x - product(factors, c);

  // Σ ω(x − c)(x − c)ᵀ, expanded into products.
  const Points omega = share * inverse;
  const Points mixed = transposed_product(x, product(omega, c));
  Points shared = transposed_product(x, Points(omega.rowwise().sum().asDiagonal() * x)) +
                  transposed_product(c, Points(omega.colwise().sum().asDiagonal() * c)) -
                  transposed_product(directions, directions) - mixed - mixed.transpose();
  shared /= static_cast<double>(points.rows());

  const auto [values, axes] = symmetric_spectrum(shared);
  const double ridge = damping / static_cast<double>(points.cols());
  return {
      .axes = axes, .lengths = (values.array().max(0.0) + ridge).rsqrt(), .directions = directions};
}

}  // namespace lloe
