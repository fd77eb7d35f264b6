#include "lloe/support/linalg.h"

#include <Eigen/Eigenvalues>

#include "lloe/support/parallel.h"

namespace lloe {
namespace {

// Rows to a task, for about 30 million multiplications.
Index product_block(Index inner, Index outer) {
  return std::max<Index>(64, (Index{1} << 25) / std::max<Index>(1, inner * outer));
}

}  // namespace

Points product(const PointsView& left, const PointsView& right) {
  Points result(left.rows(), right.cols());
  parallel_blocks(left.rows(), product_block(left.cols(), right.cols()),
                  [&](Index first, Index last) {
                    result.middleRows(first, last - first).noalias() =
                        left.middleRows(first, last - first) * right;
                  });
  return result;
}

Points transposed_product(const PointsView& left, const PointsView& right) {
  return product(Points(left.transpose()), right);
}

Spectrum symmetric_spectrum(const PointsView& matrix) {
  check_interrupt();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver{Eigen::MatrixXd(matrix)};
  return {.values = solver.eigenvalues().reverse(),
          .vectors = solver.eigenvectors().rowwise().reverse()};
}

Points pseudo_inverse(const PointsView& matrix) {
  const auto [values, vectors] = symmetric_spectrum(matrix);
  const Vector inverse = (values.array() > 1e-12 * values[0]).select(values.cwiseInverse(), 0.0);
  return product(Points(vectors * inverse.asDiagonal()), Points(vectors.transpose()));
}

Points principal_frame(const PointsView& points) {
  require_points(points);
  // Eigen sums from an aligned address, so the mean comes from a copy of our own.
  Points centred = points;
  centred.rowwise() -= centred.colwise().mean().eval();
  Points turned =
      product(centred, symmetric_spectrum(transposed_product(centred, centred)).vectors);
  for (auto axis : turned.colwise()) {
    if (axis.maxCoeff() < -axis.minCoeff()) axis = -axis;
  }
  return turned;
}

}  // namespace lloe
