#include "lloe/support/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "lloe/support/panel_product.h"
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

Points gram_matrix(const PointsView& rows) {
  const FloatRows single = rows.cast<float>();
  const Panels panels(single);
  FloatRows sums(rows.rows(), panel_stride(rows.rows()));
  parallel_blocks(rows.rows(), kPanel, [&](Index first, Index last) {
    panels.against<Term::kProduct>({&single(first, 0), single.cols()}, last - first,
                                   {&sums(first, 0), sums.cols()});
  });
  return sums.leftCols(rows.rows()).cast<double>();
}

Points solve_positive(const PointsView& matrix, const PointsView& right) {
  check_interrupt();
  return Eigen::MatrixXd(matrix).llt().solve(Eigen::MatrixXd(right));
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

Points aligned_to(const PointsView& source, const PointsView& target) {
  require_points(source);
  require(target.rows() == source.rows() && target.cols() == source.cols() && target.allFinite(),
          "each point needs a target");
  const auto damped = [](Points matrix, double share) {
    matrix.diagonal().array() += share * matrix.diagonal().cwiseAbs().mean() + 1e-300;
    return matrix;
  };
  Points x = source;
  Points y = target;
  const Eigen::RowVectorXd centre = y.colwise().mean();
  x.rowwise() -= x.colwise().mean().eval();
  y.rowwise() -= centre;
  const Points map =
      solve_positive(damped(transposed_product(x, x), 1e-4), transposed_product(x, y));
  const Points residuals = y - product(x, map);
  const Points weights = pseudo_inverse(damped(transposed_product(residuals, residuals), 1e-2));
  const Points weighted = damped(product(map, weights), 1e-5);
  // The nearest rotation is the polar factor. Gram-Schmidt keeps its weakest directions orthogonal.
  const Points axes = symmetric_spectrum(transposed_product(weighted, weighted)).vectors;
  Points left = product(weighted, axes);
  for (Index k = 0; k < left.cols(); ++k) {
    for (Index j = 0; j < k; ++j) left.col(k) -= left.col(j).dot(left.col(k)) * left.col(j);
    left.col(k).stableNormalize();
  }
  const Points turned = product(x, product(left, Points(axes.transpose())));
  const Points judged = product(turned, weights);
  const double scale = judged.cwiseProduct(y).sum() / judged.cwiseProduct(turned).sum();
  return (scale * turned).rowwise() + centre;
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
