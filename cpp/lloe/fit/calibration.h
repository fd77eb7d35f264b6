#pragma once

#include "lloe/objective/choice.h"
#include "lloe/objective/distances.h"

namespace lloe {

// The costs are multiplied by `sharpness`, and a share of the answers are guesses.
struct Calibration {
  double sharpness = 1, guesses = 0;
};

// The costs of some answers' options under fixed points.
class Prediction {
 public:
  Prediction(Comparisons lists, const LossOptions& options, const Distances& distances);

  // For each answer, list after list.
  [[nodiscard]] Vector log_probabilities(const Calibration& calibration) const;

  // The calibration under which all these answers are likeliest.
  static Calibration calibrate(std::span<const Prediction* const> predictions);

 private:
  struct Part {
    Choice choice;
    Index size;
    float guess;                       // −log of the probability of a guess
    std::vector<Pack> costs, weights;  // by pack, and the costs then by option
  };

  template <class Visit>
  void score(const Calibration& calibration, const Visit& visit) const;

  std::vector<Part> parts_;
  Index size_ = 0;
  // Weighted sums over the answers: of one, of their picks, and of a gap between their costs.
  double total_ = 0, picks_ = 0, gaps_ = 0;
};

}  // namespace lloe
