#include "lloe/fit/calibration.h"

#include "lloe/support/lbfgs.h"
#include "lloe/support/parallel.h"

namespace lloe {

Prediction::Prediction(Comparisons lists, const LossOptions& options, const Distances& distances) {
  for (const ComparisonList& list : lists) {
    list.validate(distances.points.rows(), distances.weights.rows());
    Choice blank(list);
    const Index size = list.rows.rows();
    const Index count = std::ssize(blank.costs);
    const float guess = blank.loss()[0];
    Part& part = parts_.emplace_back(Part{blank, size, guess, {}, {}});
    part.weights.resize(ceil_div(size, kLanes));
    part.costs.resize(part.weights.size() * count);
    parallel_blocks(size, 512 * Index{kLanes}, [&](Index first, Index last) {
      Choice choice = blank;
      for (Index at = first; at < last; at += kLanes) {
        for (Index i = at; i < std::min(at + kLanes, last); ++i) {
          for (size_t p = 0; p < choice.pairs().size(); ++p) {
            const auto pair = choice.pairs()[p];
            choice.squares[p][i - at] = static_cast<float>(distances.square(
                list.rows(i, pair.first), list.rows(i, pair.second), list.participants, i));
          }
        }
        choice.price(options);
        part.weights[at / kLanes] = load_part(list.weights, at, last);
        for (Index k = 0; k < count; ++k) {
          part.costs[at / kLanes * count + k] = choice.costs[k] - choice.costs[0];
        }
      }
    });
    for (size_t k = 0; k < part.weights.size(); ++k) {
      total_ += part.weights[k].sum();
      picks_ += part.weights[k].sum() * static_cast<double>(std::abs(list.picks));
      gaps_ += (part.weights[k] * part.costs[(k + 1) * count - 1].abs()).sum();
    }
    size_ += size;
  }
}

// visit(part, pack, −log probability, the chance that it is a guess, the derivative against
// log sharpness if it is none)
template <class Visit>
void Prediction::score(const Calibration& calibration, const Visit& visit) const {
  const auto sharpness = static_cast<float>(calibration.sharpness);
  const auto if_meant = static_cast<float>(-std::log1p(-calibration.guesses));
  const auto if_guessed = static_cast<float>(-std::log(calibration.guesses));
  for (const Part& part : parts_) {
    Choice choice = part.choice;
    const size_t count = choice.costs.size();
    for (size_t k = 0; k < part.weights.size(); ++k) {
      const Pack* costs = &part.costs[k * count];
      for (size_t j = 0; j < count; ++j) choice.costs[j] = sharpness * costs[j];
      const Pack meant = choice.loss() + if_meant;
      Pack slope = Pack::Zero();
      for (size_t j = 1; j < count; ++j) slope += choice.costs[j] * costs[j];
      // From the likelier of the two, as the other's loss may be too large to subtract.
      const float guess = part.guess + if_guessed;
      const auto [gain, share] = losses::log_loss(-(meant - guess).abs(), 0);
      visit(part, static_cast<Index>(k), meant.min(guess) - gain,
            (meant > guess).select(1 - share, share), sharpness * slope);
    }
  }
}

Vector Prediction::log_probabilities(const Calibration& calibration) const {
  Vector found(size_);
  Index done = 0;
  score(calibration, [&](const Part& part, Index k, const Pack& value, const Pack&, const Pack&) {
    const Index count = std::min<Index>(kLanes, part.size - k * kLanes);
    found.segment(done, count) = -value.head(count).cast<double>();
    done += count;
  });
  return found;
}

Calibration Prediction::calibrate(std::span<const Prediction* const> predictions) {
  double total = 1;
  double picks = 1;
  double gaps = 0;
  for (const Prediction* one : predictions) {
    total += one->total_;
    picks += one->picks_;
    gaps += one->gaps_;
  }
  if (!(gaps > 0)) return {.sharpness = 0};
  // Steps are in the logarithm of the sharpness and the log odds of a guess, scaled to curvature.
  const double sharpness_step = 3 * std::sqrt(total / picks);
  constexpr double kOddsStep = 10;
  const auto at = [&](const Vector& step) {
    return Calibration{std::exp(std::clamp(sharpness_step * step[0], -20.0, 20.0)) * total / gaps,
                       1 / (1 + std::exp(std::clamp(3 - kOddsStep * step[1], -20.0, 20.0)))};
  };
  Minimizer minimizer;
  minimizer.minimize(2, {.max_evaluations = 40, .gradient_tolerance = 5e-4},
                     [&](const Vector& step, Vector& derivative) {
                       const Calibration trial = at(step);
                       // Weak priors keep both finite where every answer is predicted, or none.
                       const double power = sharpness_step * step[0];
                       double loss =
                           power * power / 18 - std::log(trial.guesses * (1 - trial.guesses)) / 2;
                       double by_sharpness = power / 9;
                       double guessed = 0.5;
                       for (const Prediction* one : predictions) {
                         one->score(trial, [&](const Part& part, Index k, const Pack& value,
                                               const Pack& guess, const Pack& slope) {
                           loss += (part.weights[k] * value).sum();
                           by_sharpness += (part.weights[k] * (1 - guess) * slope).sum();
                           guessed += (part.weights[k] * guess).sum();
                         });
                       }
                       derivative << sharpness_step * by_sharpness / total,
                           kOddsStep * (trial.guesses - guessed / total);
                       return loss / total;
                     });
  return at(minimizer.step());
}

}  // namespace lloe
