#pragma once

// Each loss maps the squared distances of a comparison's nearer and farther pair to a value and its
// two derivatives, a pack of comparisons at a time.

#include "lloe/support/packed.h"

namespace lloe {

enum class Loss : std::uint8_t { kSoe, kSte, kTste, kCkl, kGnmds, kLogistic, kRatio };

struct LossOptions {
  Loss loss = Loss::kSoe;
  float margin = 1;         // of SOE and GNMDS
  float degrees = 1;        // t-STE's degrees of freedom
  float lapse = 0;          // the share of answers that are simply wrong, for the logistic losses
  double ridge = 0;         // times the sum of squared coordinates
  Index participants = 0;   // that have weights on the axes
  double weight_ridge = 0;  // times the sum of those weights' squared logarithms
};

struct LossTerms {
  Pack value, by_near, by_far;
};

namespace losses {

constexpr float kTiny = 1e-14F;

// −log of lapse + (1 − 2·lapse)·sigmoid(−excess), with its derivative against the excess.
[[gnu::always_inline]] inline std::pair<Pack, Pack> log_loss(const Pack& excess, float lapse) {
  const Pack odds = excess.max(-30.0F).min(30.0F).exp();
  const Pack right = (1 + odds).inverse();
  const Pack likelihood = lapse + (1 - 2 * lapse) * right;
  Pack value = -likelihood.log();
  if (lapse == 0) value += (excess - 30).max(0.0F);
  return {value, (1 - 2 * lapse) * (odds * right) * (right / likelihood)};
}

inline LossTerms soe(const Pack& near, const Pack& far, float margin) {
  const Pack a = (near + kTiny).sqrt();
  const Pack b = (far + kTiny).sqrt();
  const Pack excess = (a - b + margin).max(0.0F);
  return {excess.square(), excess / a, -excess / b};
}

inline LossTerms ste(const Pack& near, const Pack& far, float lapse) {
  const auto [value, derivative] = log_loss(near - far, lapse);
  return {value, derivative, -derivative};
}

inline LossTerms tste(const Pack& near, const Pack& far, float degrees, float lapse) {
  const float power = (degrees + 1) / 2;
  const auto [value, derivative] =
      log_loss(power * ((degrees + near) / (degrees + far)).log(), lapse);
  return {value, power * derivative / (degrees + near), -power * derivative / (degrees + far)};
}

// μ is one: the scale of the points takes its place.
inline LossTerms ckl(const Pack& near, const Pack& far) {
  const Pack both = (near + far + 2).inverse();
  return {-((far + 1) * both).log(), both, both - (far + 1).inverse()};
}

inline LossTerms gnmds(const Pack& near, const Pack& far, float margin) {
  const Pack excess = (near - far + margin).max(0.0F);
  const Pack active = (excess * 1e20F).min(1.0F);
  return {excess, active, -active};
}

inline LossTerms logistic(const Pack& near, const Pack& far, float lapse) {
  const Pack a = (near + kTiny).sqrt();
  const Pack b = (far + kTiny).sqrt();
  const auto [value, derivative] = log_loss(a - b, lapse);
  return {value, 0.5F * derivative / a, -0.5F * derivative / b};
}

// Logistic in the relative difference, so that it treats every scale of a data set alike.
inline LossTerms ratio(const Pack& near, const Pack& far, const Pack& sharpness, float lapse) {
  const Pack inverse = (near + far + kTiny).inverse();
  const Pack relative = (near - far) * inverse;
  const auto [value, derivative] = log_loss(sharpness * relative, lapse);
  const Pack scaled = derivative * sharpness * inverse;
  return {value, scaled * (1 - relative), -scaled * (1 + relative)};
}

}  // namespace losses

// The cost of a pair in a choice, and its derivative against the squared distance. A choice between
// two pairs then has the loss above; a hinge loss borrows the cost of its smooth twin.
inline std::pair<Pack, Pack> pair_cost(const LossOptions& options, const Pack& square) {
  switch (options.loss) {
    case Loss::kSte:
    case Loss::kGnmds:
      return {square, Pack::Ones()};
    case Loss::kTste:
    case Loss::kCkl: {
      const float degrees = options.loss == Loss::kCkl ? 1 : options.degrees;
      const float power = (degrees + 1) / 2;
      return {power * (1 + square / degrees).log(), power / (degrees + square)};
    }
    default: {
      const Pack distance = (square + losses::kTiny).sqrt();
      return {distance, 0.5F / distance};
    }
  }
}

inline LossTerms loss_terms(const LossOptions& options, const Pack& near, const Pack& far,
                            const Pack& sharpness) {
  switch (options.loss) {
    case Loss::kSoe:
      return losses::soe(near, far, options.margin);
    case Loss::kSte:
      return losses::ste(near, far, options.lapse);
    case Loss::kTste:
      return losses::tste(near, far, options.degrees, options.lapse);
    case Loss::kCkl:
      return losses::ckl(near, far);
    case Loss::kGnmds:
      return losses::gnmds(near, far, options.margin);
    case Loss::kLogistic:
      return losses::logistic(near, far, options.lapse);
    default:
      return losses::ratio(near, far, sharpness, options.lapse);
  }
}

}  // namespace lloe
