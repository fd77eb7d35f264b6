#pragma once

#include "lloe/support/types.h"

namespace lloe {

// What a row of items says.
enum class Form : std::uint8_t {
  kRanking,  // an anchor, the options that were picked as nearest, then the others
  kPairs,    // (a, b, c, d): a and b are closer than c and d; a triplet has c = a
  kOdd,      // the odd one out, then the others
  kCentral   // the most central, then the others
};

// Answers of one form and one length.
struct ComparisonList {
  ItemRowsView rows;
  std::span<const float> weights;
  std::span<const float> sharpness = {};  // for the ratio loss; may be empty otherwise
  Items participants = {};                // needed where they have weights of their own
  Form form = Form::kPairs;
  Index picks = 1;  // of a ranking; negative if they are in no order

  void validate(Index items, Index people = 0) const {
    require((form == Form::kPairs ? rows.cols() == 4 : rows.cols() >= 3) &&
                std::ssize(weights) == rows.rows() &&
                (sharpness.empty() || sharpness.size() == weights.size()),
            "comparisons need their items and a weight each");
    require(picks == 1 || (form == Form::kRanking && picks != 0 && picks < rows.cols() - 1 &&
                           -picks < rows.cols() - 1),
            "a ranking must leave an option unpicked");
    require_within(rows, items);
    if (people == 0) return;
    require(participants.size() == weights.size(), "each comparison needs a participant");
    require_within(participants, people);
  }
};

using Comparisons = std::span<const ComparisonList>;

}  // namespace lloe
