#pragma once

#include <LBFGS.h>

#include <cmath>
#include <limits>

#include "lloe/support/types.h"

namespace lloe {

enum class Stop : std::uint8_t { kConverged, kEvaluationLimit, kStalled };

struct SolverOptions {
  int max_evaluations = 100;
  double gradient_tolerance = 0;
  // Stop once ten evaluations lower the loss by less than this share.
  double loss_tolerance = 0;
};

struct SolverSummary {
  double loss = 0;
  int evaluations = 0;
  Stop stop = Stop::kStalled;
};

// The one wrapper of LBFGS++. It minimises over a step from zero, in variables that the caller has
// scaled to a Hessian near the identity. Reuse an instance to reuse its buffers.
template <class Scalar>
class BasicMinimizer {
  using Vector = Eigen::VectorX<Scalar>;

 public:
  explicit BasicMinimizer(int history = 6)
      : parameters_(parameters(history)), solver_(parameters_) {}
  BasicMinimizer(const BasicMinimizer&) = delete;
  BasicMinimizer& operator=(const BasicMinimizer&) = delete;

  // The best finite point seen, which is the one whose loss the summary gives.
  [[nodiscard]] const Vector& step() const { return best_; }

  // objective(step, gradient) returns the loss.
  template <class Objective>
  SolverSummary minimize(Index size, const SolverOptions& options, Objective&& objective) {
    best_.setZero(size);
    first_gradient_.resize(size);
    SolverSummary summary{.loss = objective(best_, first_gradient_), .evaluations = 1};
    // LBFGS++ opens with a step of length one; in these units that is the Newton step.
    const Scalar unit = first_gradient_.norm();
    if (unit <= options.gradient_tolerance) summary.stop = Stop::kConverged;
    if (unit <= options.gradient_tolerance || !std::isfinite(unit + summary.loss)) return summary;

    bool started = false;
    double earlier_loss = summary.loss;
    // It has no callback either, but accepts a lowest value without derivative and returns.
    const auto finish = [&](Stop stop, Vector& gradient) {
      summary.stop = stop;
      gradient.setZero();
      return std::numeric_limits<Scalar>::lowest();
    };
    auto scaled = [&](const Vector& position, Vector& gradient) -> Scalar {
      if (!started) {
        started = true;
        gradient = unit * first_gradient_;
        return static_cast<Scalar>(summary.loss);
      }
      trial_ = unit * position;
      const double loss = objective(trial_, gradient);
      ++summary.evaluations;
      if (loss < summary.loss) {
        summary.loss = loss;
        best_.swap(trial_);
        if (gradient.norm() <= options.gradient_tolerance) {
          return finish(Stop::kConverged, gradient);
        }
      }
      if (summary.evaluations >= options.max_evaluations) {
        return finish(Stop::kEvaluationLimit, gradient);
      }
      if (summary.evaluations % 10 == 1) {
        if (earlier_loss - summary.loss <= options.loss_tolerance * std::abs(summary.loss)) {
          return finish(Stop::kConverged, gradient);
        }
        earlier_loss = summary.loss;
      }
      gradient *= unit;
      return static_cast<Scalar>(loss);
    };
    position_.setZero(size);
    Scalar last_loss = 0;
    try {
      solver_.minimize(scaled, position_, last_loss);
    } catch (const std::runtime_error&) {  // the line search failed
      summary.stop = Stop::kStalled;
    } catch (const std::logic_error&) {  // rounding spoilt the direction
      summary.stop = Stop::kStalled;
    }
    return summary;
  }

 private:
  static LBFGSpp::LBFGSParam<Scalar> parameters(int history) {
    LBFGSpp::LBFGSParam<Scalar> chosen;
    chosen.m = history;
    chosen.epsilon = 0;
    chosen.epsilon_rel = 0;
    // The default Armijo search stalls on hinge losses.
    chosen.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_STRONG_WOLFE;
    return chosen;
  }

  LBFGSpp::LBFGSParam<Scalar> parameters_;  // the solver keeps a reference
  LBFGSpp::LBFGSSolver<Scalar> solver_;
  Vector best_, trial_, position_, first_gradient_;
};

using Minimizer = BasicMinimizer<double>;

}  // namespace lloe
