#include "lloe/objective/distances.h"

#include "lloe/support/parallel.h"

namespace lloe {

Vector relative_margins(const Distances& distances, const ItemRowsView& rows, Items participants) {
  require(rows.cols() == 4, "comparisons need four items each");
  require_within(rows, distances.points.rows());
  if (distances.weights.rows() > 0) {
    require(std::ssize(participants) == rows.rows(), "each comparison needs a participant");
    require_within(participants, distances.weights.rows());
  }
  Vector margins(rows.rows());
  parallel_blocks(rows.rows(), 8192, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      const double near = distances.square(rows(i, 0), rows(i, 1), participants, i);
      const double far = distances.square(rows(i, 2), rows(i, 3), participants, i);
      margins[i] = (far - near) / (far + near + std::numeric_limits<double>::min());
    }
  });
  return margins;
}

}  // namespace lloe
