#include "lloe/reference/lsoe.h"

#include "lloe/objective/landmark_loss.h"
#include "lloe/support/curvature.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

// About how many of an entry's hinges are active, times the two of their squares.
constexpr double kHingeCurvature = 8;

// Maps the solver's variables to moves of the points, through each item's Gauss-Newton matrix to
// the power −½.
class Preconditioner {
 public:
  Preconditioner(const Points& points, Index landmarks, double spread, double damping) {
    Vector total = Vector::Constant(points.rows(), static_cast<double>(landmarks));
    total.head(landmarks).array() += static_cast<double>(points.rows());
    const auto cells = kmeans_cells(points, std::clamp<Index>(points.rows() / 64, 1, 16));
    bases_.resize(cells.size());
    std::vector<FloatRows> directions(cells.size());
    parallel_for(std::ssize(cells), [&](Index c) {
      using Eigen::placeholders::all;
      const auto curvature =
          cell_curvature(Points(points(cells[c], all)), points.topRows(landmarks), damping);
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
        part.scale = spread * (kHingeCurvature * total(part.items)).cwiseSqrt().cwiseInverse();
        offset += count;
      }
    }
  }

  void move(const Points& origin, const Vector& step, Points& points) const {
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

  void pull_back(const Points& gradient, Vector& derivative) const {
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

 private:
  static constexpr Index kPartSize = 256;

  struct Part {
    size_t cell = 0;
    Index offset = 0;
    std::vector<Item> items;
    FloatRows directions;
    Eigen::VectorXf shrink;
    Vector scale;

    void flatten(FloatRows& rows) const {
      for (Index i = 0; i < rows.rows(); ++i) {
        rows.row(i) -= shrink[i] * directions.row(i).dot(rows.row(i)) * directions.row(i);
      }
    }
  };

  std::vector<FloatRows> bases_;
  std::vector<Part> parts_;
};

// The steps of a small problem are too short to be worth waking a thread for.
class ThreadsIf {
 public:
  explicit ThreadsIf(bool worthwhile) : before_(set_thread_count(1)) {
    if (worthwhile) set_thread_count(before_);
  }
  ~ThreadsIf() { set_thread_count(before_); }

 private:
  int before_;
};

// Centres the points and makes a typical distance one, whatever the outliers.
void standardise(Points& points) {
  const Index sample = std::min<Index>(points.rows(), 48);
  std::vector<double> distances;
  for (Index i = 0; i < sample; ++i) {
    for (Index j = 0; j < i; ++j) distances.push_back((points.row(i) - points.row(j)).norm());
  }
  std::ranges::sort(distances);
  const double typical = std::max(distances[distances.size() / 2], 0.01 * distances.back());
  points.rowwise() -= points.colwise().mean().eval();
  if (typical > 0) points /= typical;
}

}  // namespace

SolverSummary descend_lsoe(const Rankings& by_landmark, const Rankings& by_item,
                           const LsoeOptions& options, const SolverOptions& solver,
                           Points& points) {
  require_points(points);
  require(points.rows() >= 2, "too few points");
  const ThreadsIf threads(points.rows() * std::ssize(by_landmark.all) > 40000);
  standardise(points);
  LandmarkLoss loss(by_landmark, by_item, options.margin);
  const double spread = loss.measure(points);
  if (!(spread > 0)) return {.loss = std::numeric_limits<double>::infinity()};
  const Preconditioner preconditioner(points, std::ssize(by_landmark.all), spread, options.damping);
  const Points origin = points;
  Points gradient;
  Minimizer minimizer;
  const auto summary =
      minimizer.minimize(points.size(), solver, [&](const Vector& step, Vector& derivative) {
        preconditioner.move(origin, step, points);
        const double value = loss(points, gradient);
        preconditioner.pull_back(gradient, derivative);
        return value;
      });
  preconditioner.move(origin, minimizer.step(), points);
  return summary;
}

}  // namespace lloe
