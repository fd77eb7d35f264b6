#pragma once

#include "lloe/oracle/question_set.h"

namespace lloe {

struct NearTieOptions {
  double width = 0;  // the typical relative margin of a question; infinite for random questions
  Index pool = 256;  // items that a viewpoint chooses among, unless it is given neighbours
  std::uint64_t seed = 0;
};

// For each point i, up to quotas[i] new questions whose answers the points leave in doubt, as rows
// of (viewpoint, first, second). The options come from its row of `neighbours`, if there are any.
// `members` gives the item that each point stands for in `asked`.
ItemRows near_tie_questions(const PointsView& points, Items members, Items quotas,
                            const ItemRowsView& neighbours, const NearTieOptions& options,
                            QuestionSet& asked);

}  // namespace lloe
