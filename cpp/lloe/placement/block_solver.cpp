#include "lloe/placement/block_solver.h"

#include "lloe/support/packed.h"
#include "lloe/support/placeable.h"

namespace lloe {
namespace {

// The loss is half a chi-square. An item has converged once two steps lower it by less than this
// for each coordinate.
constexpr float kBlockTolerance = 0.06F;
constexpr int kBlockSteps = 20;

}  // namespace

BlockSolver::BlockSolver(const ShellModel& model) : model_(model), gaps_(model.usual) {
  // A sample is enough for the mean Gauss-Newton matrix.
  std::vector<Item> rows;
  for (Index i = 0; i < model.points.rows(); i += 1 + model.points.rows() / 512)
    rows.push_back(static_cast<Item>(i));
  const ShellFrame frame = model.frame(rows);
  centre_ = frame.centre;
  axes_ = frame.axes.cast<float>();
  anchors_ = frame.anchors.topRows(model.usual).cast<float>();
  anchors_transposed_ = anchors_.transpose();
  regression_ = frame.regression.transpose().cast<float>();
  mean_ = frame.mean.cast<float>();
  steps_ = frame.lengths.cwiseAbs2().cast<float>();
  for (Index a = 0; a < model.usual; ++a) {
    for (Item k = 0; k <= model.radii[a].pivots(); ++k)
      gaps_[a].push_back(shell(a, {.low = k, .high = k}));
  }
}

BlockSolver::Shell BlockSolver::shell(Index anchor, Place place) const {
  const ShellRadii& radii = model_.radii[anchor];
  if (radii.bounds(place) && radii.beyond(place))
    return {radii.inner(place), -1 / model_.least_variance};
  return {radii.radius(place), model_.weight(anchor, place)};
}

template <int Width>
class BlockSolver::Descent {
  using Row = Lanes<Width>;

  // Rows of a number for each item.
  struct Rows {
    float* data;
    auto operator[](Index row) const { return lanes_at<Width>(data + row * Width); }
  };

 public:
  explicit Descent(const BlockSolver& solver)
      : solver_(solver), anchors_(solver.anchors_.rows()), dimension_(solver.anchors_.cols()) {
    buffer_.resize(std::max<size_t>(buffer_.size(), (6 * anchors_ + 4 * dimension_ + 1) * Width));
    void* start = buffer_.data();
    size_t room = 64;
    auto* next = static_cast<float*>(std::align(64, 0, start, room));
    for (Rows* rows : {&radii_, &weights_, &squares_, &factors_, &curvatures_, &along_}) {
      rows->data = std::exchange(next, next + anchors_ * Width);
    }
    for (Rows* rows : {&point_, &gradient_, &before_, &direction_}) {
      rows->data = std::exchange(next, next + dimension_ * Width);
    }
  }

  void run(const Places& places, Index first, Index count, int steps, double* points,
           std::uint8_t* finished) {
    const Row regular = fill(places, first, count);
    start();
    Row moving = Row::Zero();
    moving.head(count) = 1;
    Row gain = Row::Constant(std::numeric_limits<float>::infinity());
    Row length = Row::Ones();
    Row loss = gain;
    Row sound = regular;
    const float tolerance = kBlockTolerance * static_cast<float>(dimension_);
    for (int step = 0; step < (steps > 0 ? steps : kBlockSteps) && moving.maxCoeff() > 0; ++step) {
      const Row last_loss = std::exchange(loss, evaluate());
      // A step that raised the loss has left the range of the quadratic model.
      sound = (moving == 0 || loss <= 1.01F * last_loss + tolerance).select(sound, 0);
      const Row last_gain = std::exchange(gain, advance(step == 0, moving, length));
      moving = (gain + last_gain < tolerance).select(0, moving);
    }
    multiply(solver_.axes_, point_, gradient_);
    for (Index i = 0; i < count; ++i, points += dimension_) {
      for (Index j = 0; j < dimension_; ++j) points[j] = solver_.centre_[j] + gradient_[j][i];
      finished[i] = static_cast<std::uint8_t>(sound[i] > 0 && (moving[i] == 0 || steps > 0) &&
                                              std::isfinite(points[0]));
    }
  }

 private:
  template <Term T = Term::kProduct>
  static void multiply(const FloatRows& left, Rows right, Rows out) {
    panel_product<T>({left.data(), left.cols()}, left.rows(), {right.data, Width}, left.cols(),
                     Width, {out.data, Width});
  }

  // Returns 1 for each item whose shells suit this loss, which has no walls about a thick shell.
  Row fill(const Places& places, Index first, Index count) {
    std::array<Index, Width> open{};
    std::array<Index, Width> unbounded{};
    for (Index a = 0; a < anchors_; ++a) {
      const ShellRadii& radii = solver_.model_.radii[a];
      const Shell* gaps = solver_.gaps_[a].data();
      const Place* own = &places.all[a * places.items() + first];
      const Item last = radii.pivots();
      if (count < Width) radii_[a] = weights_[a] = Row::Zero();
      for (Index i = 0; i < count; ++i) {
        // An item whose allowance ran out has no place here.
        const Place place = a < places.used[first + i] ? own[i] : Place{.low = 0, .high = last};
        Shell shell{};
        if (place.low == place.high && place.low > 0 && place.low < last) [[likely]] {
          shell = gaps[place.low];
        } else {
          shell = solver_.shell(a, place);
          open[i] += static_cast<Index>(place.low <= place.high && shell.weight >= 0);
          unbounded[i] += static_cast<Index>(place.high == last || shell.weight == 0);
        }
        radii_.data[a * Width + i] = shell.radius;
        weights_.data[a * Width + i] = shell.weight;
      }
    }
    Row regular = Row::Zero();
    for (Index i = 0; i < count; ++i) {
      const bool fixed =
          can_place(anchors_ - unbounded[i], unbounded[i] < anchors_, dimension_, 2 * anchors_);
      regular[i] = static_cast<float>(fixed && 8 * open[i] <= anchors_ &&
                                      places.used[first + i] == anchors_);
    }
    return regular;
  }

  void start() {
    for (Index a = 0; a < anchors_; ++a) {
      const Row radius =
          (weights_[a] > 0).select(radii_[a], solver_.model_.radii[a].missing_radius());
      factors_[a] = radius.square() - static_cast<float>(solver_.model_.mean_squares[a]);
    }
    multiply(solver_.regression_, factors_, point_);
    for (Index j = 0; j < dimension_; ++j) point_[j] += solver_.mean_[j];
    multiply<Term::kSquaredDifference>(solver_.anchors_, point_, squares_);
    for (Index j = 0; j < dimension_; ++j) direction_[j] = before_[j] = Row::Zero();
    for (Index a = 0; a < anchors_; ++a) along_[a] = Row::Zero();
    step_ = shift_ = Row::Zero();
  }

  // Brings the squared distances up to date with the last step. Returns the loss.
  Row evaluate() {
    Row loss = Row::Zero();
    Row total = Row::Zero();
    const Row step = step_;
    const Row shift = shift_;
    for (Index a = 0; a < anchors_; ++a) {
      const Row square = (squares_[a] + step * along_[a] + shift).max(1e-14F);
      const Row inverse = square.sqrt().inverse();
      const Row off = square * inverse - radii_[a];
      const Row given = weights_[a];
      const Row weight = given.max(given.min(0.0F) * (off * 1e30F).max(-1.0F).min(0.0F));
      const Row factor = weight * off * inverse;
      squares_[a] = square;
      factors_[a] = factor;
      curvatures_[a] = (weight - factor) * inverse.square();
      loss += weight * off.square();
      total += factor;
    }
    multiply(solver_.anchors_transposed_, factors_, gradient_);
    for (Index j = 0; j < dimension_; ++j) gradient_[j] = total * point_[j] - gradient_[j];
    total_ = total;
    return loss / 2;
  }

  // A Polak-Ribière direction, and Newton's step along it. Returns the gain that it predicts.
  Row advance(bool first, const Row& moving, Row& length) {
    Row change = Row::Zero();
    Row next_length = Row::Constant(1e-30F);
    // The weights are large, and their squares would overflow.
    const float unit = solver_.model_.least_variance;
    for (Index j = 0; j < dimension_; ++j) {
      const Row gradient = unit * gradient_[j];
      change += solver_.steps_[j] * gradient * (gradient - before_[j]);
      next_length += solver_.steps_[j] * gradient.square();
      before_[j] = gradient;
    }
    const Row memory = first ? Row::Zero() : Row((change / length).max(0.0F));
    length = next_length;
    Row derivative = Row::Zero();
    Row norm = Row::Zero();
    Row outward = Row::Zero();
    for (Index j = 0; j < dimension_; ++j) {
      direction_[j] = memory * direction_[j] - solver_.steps_[j] * before_[j];
      derivative += direction_[j] * gradient_[j];
      norm += direction_[j].square();
      outward += direction_[j] * point_[j];
    }
    multiply(solver_.anchors_, direction_, along_);
    Row curvature = Row::Zero();
    for (Index a = 0; a < anchors_; ++a) {
      along_[a] = outward - along_[a];
      curvature += curvatures_[a] * along_[a].square();
    }
    // Inside its shells the loss may curve downwards; the floor keeps the step short.
    curvature = (curvature + total_ * norm).max(curvature / 3) + 1e-30F;
    const Row step = (moving > 0).select(-derivative / curvature, 0);
    for (Index j = 0; j < dimension_; ++j) {
      point_[j] = (moving > 0).select(point_[j] + step * direction_[j], point_[j]);
    }
    step_ = 2 * step;
    shift_ = step.square() * norm;
    return -step * derivative / 2;
  }

  const BlockSolver& solver_;
  Index anchors_, dimension_;
  Recycled<float, BlockSolver> buffer_;
  Rows radii_{}, weights_{}, squares_{}, factors_{}, curvatures_{}, along_{};  // for each anchor
  Rows point_{}, gradient_{}, before_{}, direction_{};                         // for each axis
  Row step_, shift_, total_;
};

void BlockSolver::solve(const Places& places, Index first, Index count, int steps, double* points,
                        std::uint8_t* finished) const {
  if (count <= kLanes) {
    Descent<kLanes>(*this).run(places, first, count, steps, points, finished);
  } else {
    Descent<kPanel>(*this).run(places, first, count, steps, points, finished);
  }
}

}  // namespace lloe
