#include "lloe/fit/joint_fit.h"

#include "lloe/objective/choice.h"
#include "lloe/support/parallel.h"
#include "lloe/support/preconditioner.h"

namespace lloe {
namespace {

// Allows for the questions among near neighbours, which hold a point alike in all directions.
constexpr double kRatioDamping = 0.5;

Vector step_sizes(Comparisons lists, const LossOptions& loss, const Points& points) {
  return hessian_diagonal(lists, loss, points).cwiseSqrt().cwiseInverse();
}

// Lowers the loss by moving the last point alone.
void move_last(const ComparisonList& list, const LossOptions& options, Minimizer& minimizer,
               Points& points) {
  if (list.rows.rows() == 0) return;
  ComparisonLoss loss({&list, 1}, points.rows(), points.cols(), options);
  auto last = points.row(points.rows() - 1);
  const Eigen::RowVectorXd origin = last;
  const double size = step_sizes({&list, 1}, options, points)[points.rows() - 1];
  Points gradient;
  minimizer.minimize(points.cols(),
                     {.max_evaluations = 100, .gradient_tolerance = 1e-4, .loss_tolerance = 1e-6},
                     [&](const Vector& step, Vector& derivative) {
                       last = origin + size * step.transpose();
                       const double value = loss(points, gradient);
                       derivative = size * gradient.bottomRows(1).transpose();
                       return value;
                     });
  last = origin + size * minimizer.step().transpose();
}

// Sees the half-spaces alone, at a scale where its ridge is a weak pull to the fixed points' mean.
void convex_start(const ItemRows& rows, std::span<const float> weights, Minimizer& minimizer,
                  Points& points) {
  const Index self = points.rows() - 1;
  std::vector<float> half_spaces(weights.begin(), weights.end());
  for (Index i = 0; i < rows.rows(); ++i) {
    if (rows(i, 0) != self || rows(i, 2) != self) half_spaces[i] = 0;
  }
  const Eigen::RowVectorXd mean = points.topRows(self).colwise().mean();
  points.row(self) = mean;
  Points scaled = points.rowwise() - mean;
  const double scale = 4 / std::sqrt(scaled.squaredNorm() / static_cast<double>(self) + 1e-100);
  scaled *= scale;
  move_last({rows, half_spaces}, {.loss = Loss::kSte, .ridge = 0.03}, minimizer, scaled);
  points.row(self) += scaled.row(self) / scale;
}

}  // namespace

Vector hessian_diagonal(Comparisons lists, const LossOptions& loss, const Points& points) {
  const auto dimension = static_cast<double>(points.cols());
  const Index items = points.rows() - loss.participants;
  // Coincident points would otherwise freeze each other.
  const double floor = 1e-10 * points.squaredNorm() / static_cast<double>(points.rows()) + 1e-100;
  Vector diagonal = Vector::Constant(points.rows(), 2 * loss.ridge + 1e-9);
  diagonal.tail(loss.participants).setConstant(10 * loss.weight_ridge + 1e-3);
  const double spread = points.topRows(items).squaredNorm() / static_cast<double>(items);
  for (const ComparisonList& list : lists) {
    const bool relative = loss.loss == Loss::kRatio && !list.sharpness.empty();
    const Choice choice(list);
    const auto picks = static_cast<double>(std::abs(list.picks));
    Vector shares = Vector::Zero(list.rows.cols());
    for (const Choice::Pair& pair : choice.pairs()) {
      for (const Index column : {pair.first, pair.second}) {
        shares[column] += 2 * picks / static_cast<double>(choice.costs.size());
      }
    }
    for (Index i = 0; i < list.rows.rows(); ++i) {
      const auto row = list.rows.row(i);
      double own = list.weights[i] / dimension;
      if (relative) {
        const double square = (points.row(row[2]) - points.row(row[3])).squaredNorm() +
                              (points.row(row[0]) - points.row(row[1])).squaredNorm();
        own *= 0.1 * std::pow(list.sharpness[i], 2) / (square + floor);
      }
      for (Index k = 0; k < row.size(); ++k) diagonal[row[k]] += shares[k] * own;
      if (loss.participants > 0) {
        diagonal[items + list.participants[i]] += picks * own * spread / dimension;
      }
    }
  }
  return diagonal;
}

SolverSummary fit_jointly(Comparisons lists, const LossOptions& loss,
                          const ProximalPenalty& proximal, const SolverOptions& solver,
                          Points& points) {
  require_points(points);
  const bool penalised = proximal.strengths.size() > 0;
  require(!penalised || (proximal.strengths.size() == points.rows() &&
                         proximal.centres.rows() == points.rows() &&
                         proximal.centres.cols() == points.cols()),
          "each point needs a centre and a strength");
  ComparisonLoss objective(lists, points.rows(), points.cols(), loss);
  Vector sizes = step_sizes(lists, loss, points);
  const Vector strengths = proximal.strengths.array().isInf().select(0.0, proximal.strengths);
  if (penalised) sizes = (sizes.array().pow(-2) + 2 * proximal.strengths.array()).rsqrt();
  const auto total = [&](const Points& at, Points& gradient) {
    const double value = objective(at, gradient);
    if (!penalised) return value;
    gradient += 2 * strengths.asDiagonal() * (at - proximal.centres);
    return value + strengths.dot((at - proximal.centres).rowwise().squaredNorm());
  };
  if (loss.loss == Loss::kRatio) {
    // Near ties are held stiffly towards the other clusters, and hardly at all across.
    const Index count = std::min<Index>(points.rows(), 100);
    const Points centres =
        points(Eigen::seqN(0, count, points.rows() / count), Eigen::placeholders::all);
    sizes /= std::sqrt(static_cast<double>(points.cols()));
    return Preconditioner(points, centres, sizes, kRatioDamping).minimize(solver, total, points);
  }
  const Points origin = points;
  const auto move = [&](const Vector& step) {
    points = origin + sizes.asDiagonal() *
                          Eigen::Map<const Points>(step.data(), origin.rows(), origin.cols());
  };
  Points gradient;
  Minimizer minimizer;
  const auto summary =
      minimizer.minimize(points.size(), solver, [&](const Vector& step, Vector& derivative) {
        move(step);
        const double value = total(points, gradient);
        Eigen::Map<Points>(derivative.data(), origin.rows(), origin.cols()) =
            sizes.asDiagonal() * gradient;
        return value;
      });
  move(minimizer.step());
  return summary;
}

void place_singly(const ComparisonList& list, std::span<const std::int64_t> offsets,
                  const LossOptions& loss, Index first_free, Points& points) {
  require(list.form == Form::kPairs && loss.participants == 0, "placement takes plain rows");
  list.validate(points.rows());
  require_offsets(offsets, list.rows.rows(), list.weights.size());
  require(first_free >= 1 && first_free + std::ssize(offsets) - 1 == points.rows(),
          "each free point needs its rows");
  const Points fixed = points.topRows(first_free);
  parallel_blocks(points.rows() - first_free, 8, [&](Index first, Index last) {
    Minimizer minimizer;
    for (Index k = first; k < last; ++k) {
      const Index count = offsets[k + 1] - offsets[k];
      ItemRows rows = list.rows.middleRows(offsets[k], count);
      const auto weights = list.weights.subspan(offsets[k], count);
      // Renumber into a problem of the item's own, with the item last.
      std::vector<Item> partners(rows.data(), rows.data() + rows.size());
      std::erase_if(partners, [&](Item item) { return item >= first_free; });
      std::ranges::sort(partners);
      partners.erase(std::unique(partners.begin(), partners.end()), partners.end());
      if (partners.empty()) continue;
      for (Item& item : rows.reshaped()) {
        item = static_cast<Item>(std::ranges::lower_bound(partners, item) - partners.begin());
      }
      const Index self = std::ssize(partners);
      Points own = Points::Zero(self + 1, points.cols());
      own.topRows(self) = fixed(partners, Eigen::placeholders::all);

      own.row(self) = points.row(first_free + k);
      if (!own.row(self).allFinite()) convex_start(rows, weights, minimizer, own);
      move_last({rows, weights}, loss, minimizer, own);
      points.row(first_free + k) = own.row(self);
    }
  });
}

}  // namespace lloe
