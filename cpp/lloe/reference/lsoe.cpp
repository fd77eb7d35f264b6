#include "lloe/reference/lsoe.h"

#include "lloe/objective/landmark_loss.h"
#include "lloe/objective/rank_stress.h"
#include "lloe/support/parallel.h"
#include "lloe/support/preconditioner.h"

namespace lloe {
namespace {

// About how many of an entry's hinges are active, times the two of their squares.
constexpr double kHingeCurvature = 8;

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
  const Index landmarks = std::ssize(by_landmark.all);
  Vector entries = Vector::Constant(points.rows(), static_cast<double>(landmarks));
  entries.head(landmarks).array() += static_cast<double>(points.rows());
  const Preconditioner preconditioner(
      points, points.topRows(landmarks),
      spread * (kHingeCurvature * entries).cwiseSqrt().cwiseInverse(), options.damping);
  return preconditioner.minimize(solver, std::ref(loss), points);
}

SolverSummary descend_stress(const Rankings& rankings, double rise, double damping,
                             const SolverOptions& solver, Points& points) {
  require_points(points);
  const Index count = std::ssize(rankings.all);
  require(points.rows() >= 2 && count >= 1, "too few points");
  const ThreadsIf threads(points.rows() * count > 40000);
  standardise(points);
  RankStress loss(rankings, points, rise);
  Points gradient;
  if (std::isinf(loss(points, gradient))) return {.loss = std::numeric_limits<double>::infinity()};
  Vector entries = Vector::Ones(points.rows());
  for (const Ranking& ranking : rankings.all) {
    entries[ranking.viewpoint] += static_cast<double>(ranking.order.size());
    for (const Item item : ranking.order) ++entries[item];
  }
  const Preconditioner preconditioner(points, points.topRows(std::min<Index>(points.rows(), 128)),
                                      loss.spread() * entries.cwiseSqrt().cwiseInverse(), damping);
  return preconditioner.minimize(solver, std::ref(loss), points);
}

}  // namespace lloe
