#include "lloe/fit/features.h"

#include <numeric>

#include "lloe/fit/joint_fit.h"
#include "lloe/support/linalg.h"
#include "lloe/support/panel_product.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

constexpr Index kScoreBlock = 240;
constexpr Index kFeatureShards = 8;
// The rough Hessian diagonal counts each answer as 1, where a logistic loss has about this.
constexpr double kCurvature = 0.2;
// The scale has a prior as weak as a few answers, about this root mean square norm.
constexpr double kUsualScale = 3;
constexpr double kScaleRidge = 0.005;

FloatRows with_room(const auto& matrix) {
  FloatRows wide = FloatRows::Zero(matrix.rows(), panel_stride(matrix.cols()));
  wide.leftCols(matrix.cols()) = matrix.template cast<float>();
  return wide;
}

}  // namespace

FloatRows row_products(const Eigen::Ref<const FloatRows>& rows,
                       const Eigen::Ref<const FloatRows>& matrix) {
  require(rows.cols() == matrix.rows(), "the rows do not match the matrix");
  const Panels panels(matrix.transpose());
  FloatRows found(rows.rows(), matrix.cols());
  parallel_blocks(rows.rows(), kScoreBlock, [&](Index first, Index last) {
    FloatRows sums(last - first, panel_stride(matrix.cols()));
    panels.against<Term::kProduct>({rows.row(first).data(), rows.outerStride()}, last - first,
                                   {sums.data(), sums.cols()});
    found.middleRows(first, last - first) = sums.leftCols(matrix.cols());
  });
  return found;
}

FeaturePrior::FeaturePrior(const Eigen::Ref<const FloatRows>& scores, const PointsView& base)
    : scores_(scores), squares_(Vector::Zero(scores.cols())), base_(base) {
  require_points(base);
  require(scores.rows() == base.rows() && scores.size() > 0 && scores.allFinite(),
          "each item needs finite scores");
  for (Index first = 0; first < scores.rows(); first += kScoreBlock) {
    transposed_.emplace_back(
        scores.middleRows(first, std::min(kScoreBlock, scores.rows() - first)).transpose());
    squares_ += transposed_.back().rowwise().squaredNorm().cast<double>();
  }
  base_projected_ = projected(base_);
}

template <class Rows>
FloatRows FeaturePrior::projected(Index columns, const Rows& rows) const {
  const Index blocks = std::ssize(transposed_);
  const Index shards = std::min(kFeatureShards, blocks);
  std::vector<FloatRows> sums(shards);
  parallel_for(shards, [&](Index shard) {
    FloatRows& sum = sums[shard].setZero(scores_.cols(), panel_stride(columns));
    FloatRows values = FloatRows::Zero(kScoreBlock, sum.cols());
    for (Index b = blocks * shard / shards; b < blocks * (shard + 1) / shards; ++b) {
      const Index count = transposed_[b].cols();
      rows(b * kScoreBlock, count, values.topLeftCorner(count, columns));
      panel_product<Term::kProduct, true>({transposed_[b].data(), count}, sum.rows(),
                                          {values.data(), values.cols()}, count, columns,
                                          {sum.data(), sum.cols()});
    }
  });
  for (Index shard = 1; shard < shards; ++shard) sums[0] += sums[shard];
  return sums[0].leftCols(columns);
}

Points FeaturePrior::projected(const PointsView& values) const {
  const auto rows = [&](Index first, Index count, auto out) {
    out = values.middleRows(first, count).cast<float>();
  };
  return projected(values.cols(), rows).cast<double>();
}

// With the coefficients minimised out, the penalty on y is yᵀy − (scoresᵀy)ᵀ·shrink·(scoresᵀy).
FeaturePrior::Parts FeaturePrior::split(const PointsView& points, double ratio) const {
  require_points(points);
  require(points.rows() == base_.rows() && points.cols() >= base_.cols() && ratio > 0,
          "the points do not match the features");
  const Vector shrink = (squares_.array() + ratio).inverse();
  const Points own = projected(points);
  const Points shrunk = shrink.asDiagonal() * base_projected_;
  const Points cross = transposed_product(base_, points) - transposed_product(shrunk, own);
  const double size = base_.squaredNorm() - shrunk.cwiseProduct(base_projected_).sum();
  // The nearest rotation is the polar factor.
  const auto [values, vectors] = symmetric_spectrum(product(cross, Points(cross.transpose())));
  const Vector roots = (values.array().max(0.0) + 1e-12 * values[0] + 1e-300).sqrt();
  const Points inverse = vectors * roots.cwiseInverse().asDiagonal();
  Parts parts;
  parts.by_base = roots.sum() / std::max(size, 1e-4 * ratio) *
                  product(inverse, transposed_product(vectors, cross));
  parts.coefficients = shrink.asDiagonal() * (own - product(base_projected_, parts.by_base));
  return parts;
}

// The variables are steps in the offsets and any log weights, then in the coefficients, and last in
// the scale. They are floats, since there may be millions.
class FeaturePrior::Descent {
  using Steps = Eigen::Map<const FloatRows>;

 public:
  Descent(const FeaturePrior& prior, Comparisons lists, LossOptions loss, double ratio,
          const PointsView& centres, Points& parameters)
      : prior_(prior),
        parameters_(parameters),
        centres_(centres),
        items_(prior.base_.rows()),
        dimension_(parameters.cols()),
        ridge_(static_cast<float>(loss.ridge)),
        coefficient_ridge_(static_cast<float>(ratio * loss.ridge)),
        objective_(lists, parameters.rows(), dimension_, without_ridge(loss)) {
    auto points = parameters.topRows(items_);
    points.rowwise() -= points.colwise().mean().eval();
    const Parts parts =
        centres.size() > 0 ? prior.split(points - centres, ratio) : prior.split(points, ratio);
    coefficients_ = parts.coefficients.cast<float>();
    mean_ = product(prior.base_, parts.by_base).cast<float>();
    offsets_ = parameters.cast<float>();
    offsets_.topRows(items_) -= mean_ + row_products(prior.scores_, coefficients_);
    if (centres.size() > 0) offsets_.topRows(items_) -= centres.cast<float>();
    scale_ = mean_.cast<double>().norm() / std::sqrt(static_cast<double>(items_)) + 1e-12;
    mean_ /= static_cast<float>(scale_);

    const Vector diagonal = kCurvature * hessian_diagonal(lists, without_ridge(loss), parameters);
    const double typical = diagonal.head(items_).mean();
    offset_steps_ = (diagonal.array() + 2 * loss.ridge).rsqrt().cast<float>();
    coefficient_steps_ =
        (typical * prior.squares_.array() + 2 * coefficient_ridge_).rsqrt().cast<float>();
    // All the pairs stretch along themselves, which is the stiffest way for them to move.
    scale_step_ =
        1 / std::sqrt(0.1 * typical * static_cast<double>(items_ * dimension_) + 2 * kScaleRidge);
  }

  [[nodiscard]] Index size() const { return offsets_.size() + coefficients_.size() + 1; }

  // Writes the parameters.
  void move(const Eigen::VectorXf& step) {
    const FloatRows coefficients = with_room(coefficients_at(step));
    const auto scale = static_cast<float>(scale_at(step));
    parallel_blocks(items_, kScoreBlock, [&](Index first, Index last) {
      const Index count = last - first;
      FloatRows sums(count, coefficients.cols());
      panel_product({&prior_.scores_(first, 0), prior_.scores_.cols()}, count,
                    {coefficients.data(), coefficients.cols()}, coefficients.rows(), dimension_,
                    {sums.data(), sums.cols()});
      parameters_.middleRows(first, count) =
          (sums.leftCols(dimension_) + scale * mean_.middleRows(first, count) +
           offsets_at(step, first, count))
              .cast<double>();
      if (centres_.size() > 0)
        parameters_.middleRows(first, count) += centres_.middleRows(first, count);
    });
    const Index people = offsets_.rows() - items_;
    parameters_.bottomRows(people) = offsets_at(step, items_, people).cast<double>();
  }

  double operator()(const Eigen::VectorXf& step, Eigen::VectorXf& derivative) {
    move(step);
    double loss = objective_(parameters_, gradient_);
    Eigen::Map<FloatRows> by_offsets(derivative.data(), offsets_.rows(), dimension_);
    std::vector<double> squares(prior_.transposed_.size());
    std::vector<double> by_scale(squares.size());
    const FloatRows by_coefficients =
        prior_.projected(dimension_, [&](Index first, Index count, auto out) {
          out = gradient_.middleRows(first, count).cast<float>();
          const FloatRows offsets = offsets_at(step, first, count);
          by_offsets.middleRows(first, count) =
              offset_steps_.segment(first, count).asDiagonal() * (out + 2 * ridge_ * offsets);
          squares[first / kScoreBlock] = offsets.squaredNorm();
          by_scale[first / kScoreBlock] = out.cwiseProduct(mean_.middleRows(first, count)).sum();
        });
    const Index people = offsets_.rows() - items_;
    by_offsets.bottomRows(people) =
        offset_steps_.tail(people).asDiagonal() * gradient_.bottomRows(people).cast<float>();
    const FloatRows coefficients = coefficients_at(step);
    Eigen::Map<FloatRows>(&derivative[offsets_.size()], coefficients.rows(), dimension_) =
        coefficient_steps_.asDiagonal() * (by_coefficients + 2 * coefficient_ridge_ * coefficients);
    const double excess = scale_at(step) - kUsualScale;
    derivative[size() - 1] = static_cast<float>(
        scale_step_ * std::accumulate(by_scale.begin(), by_scale.end(), 2 * kScaleRidge * excess));
    loss += ridge_ * std::accumulate(squares.begin(), squares.end(), 0.0);
    return loss + coefficient_ridge_ * coefficients.cast<double>().squaredNorm() +
           kScaleRidge * excess * excess;
  }

 private:
  static LossOptions without_ridge(LossOptions loss) {
    loss.ridge = 0;
    return loss;
  }

  [[nodiscard]] FloatRows offsets_at(const Eigen::VectorXf& step, Index first, Index count) const {
    return offsets_.middleRows(first, count) +
           offset_steps_.segment(first, count).asDiagonal() *
               Steps(&step[first * dimension_], count, dimension_);
  }

  [[nodiscard]] FloatRows coefficients_at(const Eigen::VectorXf& step) const {
    return coefficients_ + coefficient_steps_.asDiagonal() *
                               Steps(&step[offsets_.size()], coefficients_.rows(), dimension_);
  }

  [[nodiscard]] double scale_at(const Eigen::VectorXf& step) const {
    return scale_ + scale_step_ * step[size() - 1];
  }

  const FeaturePrior& prior_;
  Points& parameters_;
  PointsView centres_;
  Index items_, dimension_;
  float ridge_, coefficient_ridge_;
  ComparisonLoss objective_;
  // Where the descent starts. The mean is the rotated base, at unit scale.
  FloatRows offsets_, coefficients_, mean_;
  double scale_ = 0, scale_step_ = 0;
  Eigen::VectorXf offset_steps_, coefficient_steps_;
  Points gradient_;
};

SolverSummary FeaturePrior::fit(Comparisons lists, const LossOptions& loss, double ratio,
                                const PointsView& centres, const SolverOptions& solver,
                                Points& parameters) const {
  require_points(parameters);
  require(parameters.rows() == base_.rows() + loss.participants && loss.ridge > 0,
          "each item needs a point, and the offsets a ridge");
  require(centres.size() == 0 ||
              (centres.rows() == base_.rows() && centres.cols() == parameters.cols()),
          "each point needs a centre");
  Descent descent(*this, lists, loss, ratio, centres, parameters);
  BasicMinimizer<float> minimizer(3);
  const SolverSummary summary = minimizer.minimize(descent.size(), solver, descent);
  descent.move(minimizer.step());
  return summary;
}

}  // namespace lloe
