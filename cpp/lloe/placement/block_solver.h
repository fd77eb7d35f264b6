#pragma once

#include "lloe/placement/shell_collection.h"
#include "lloe/placement/shell_model.h"
#include "lloe/support/panel_product.h"

namespace lloe {

// Places a panel of items at once, by conjugate gradients on the weighted shell loss. Each item is
// a column, so a step is two matrix products, and no item's arithmetic touches another's.
class BlockSolver {
 public:
  explicit BlockSolver(const ShellModel& model);

  // Solves for `count` items from `first` on, and writes their points. `finished` is 0 for one that
  // has not converged, or whose shells are too irregular for this loss. Positive `steps` stop the
  // descent early, which keeps more of what the start has learnt.
  void solve(const Places& places, Index first, Index count, int steps, double* points,
             std::uint8_t* finished) const;

 private:
  struct Shell {
    float radius, weight;  // a negative weight holds the item outside the radius only
  };
  template <int Width>
  class Descent;

  [[nodiscard]] Shell shell(Index anchor, Place place) const;

  const ShellModel& model_;
  Eigen::RowVectorXd centre_;
  FloatRows axes_, anchors_, anchors_transposed_, regression_;
  Eigen::ArrayXf mean_, steps_;  // the regression's intercept, and the diagonal preconditioner
  std::vector<std::vector<Shell>> gaps_;  // for each anchor, the shells between adjacent pivots
};

}  // namespace lloe
