#pragma once

#include <numbers>

#include "lloe/oracle/oracle.h"
#include "lloe/support/packed.h"

namespace lloe {

// A Gaussian over one item's position, updated by matching moments after each answer.
class Posterior {
 public:
  Posterior() = default;
  // The sizes are a multiple of the row width.
  Posterior(Eigen::ArrayXf mean, FloatRows covariance)
      : mean_(std::move(mean)),
        gain_(Eigen::ArrayXf::Zero(mean_.size())),
        next_gain_(gain_),
        covariance_(std::move(covariance)),
        trace_(covariance_.trace()) {}

  [[nodiscard]] const Eigen::ArrayXf& mean() const { return mean_; }
  [[nodiscard]] float trace() const { return trace_; }

  // The answer gives the sign of margin + derivative·(position − mean) + noise, positive for
  // "first", and is simply wrong with probability `lapse`. `inflation` adds that share of the
  // posterior's own variance to the noise: it then narrows more slowly, and can travel further.
  void observe(const Eigen::ArrayXf& derivative, float margin, float noise, float lapse,
               float inflation, Answer answer) {
    Index column = 0;
    for (; column + 32 <= mean_.size(); column += 32)
      narrow_and_project<32>(derivative.data(), column);
    for (; column < mean_.size(); column += kRowWidth)
      narrow_and_project<kRowWidth>(derivative.data(), column);
    gain_.swap(next_gain_);
    shrink_ = 0;
    const float own = (gain_ * derivative).sum();
    if (!(own > 1e-30F)) return;
    const float precision = 1 / std::sqrt(own * (1 + inflation) + noise);
    float step = -margin * precision;
    shrink_ = 1;
    if (answer != Answer::kEqual) {
      const auto sign = -static_cast<float>(answer);
      const float z = std::clamp(sign * margin * precision, -5.0F, 5.0F);
      const float below = 0.5F * std::erfc(-z / std::numbers::sqrt2_v<float>);
      const float density = 0.39894228F * std::exp(-z * z / 2);
      const float ratio = (1 - 2 * lapse) * density / (lapse + (1 - 2 * lapse) * below);
      step = sign * ratio;
      shrink_ = ratio * (ratio + z);
    }
    gain_ *= precision;
    mean_ += step * gain_;
    trace_ = std::max(trace_ - shrink_ * gain_.square().sum(), 0.0F);
  }

 private:
  // The covariance takes the last answer's update in the same pass that the next one needs.
  template <int Width>
  void narrow_and_project(const float* derivative, Index column) {
    const Index length = mean_.size();
    const float* gain = gain_.data();
    const Lanes<Width> part = shrink_ * load<Width>(gain + column);
    Lanes<Width> sum = Lanes<Width>::Zero();
    float* at = covariance_.data() + column;
    for (Index i = 0; i < length; ++i, at += length) {
      const Lanes<Width> row = load<Width>(at) - gain[i] * part;
      sum += derivative[i] * row;
      lanes_at<Width>(at) = row;
    }
    lanes_at<Width>(next_gain_.data() + column) = sum;
  }

  Eigen::ArrayXf mean_, gain_, next_gain_;
  FloatRows covariance_;  // less shrink_ · gain_ · gain_ᵀ
  float shrink_ = 0;
  float trace_ = 0;
};

}  // namespace lloe
