#pragma once

#include "lloe/oracle/ranking.h"
#include "lloe/placement/shell_collection.h"

namespace lloe {

// Turns a place in one anchor's ranking into a shell. The radii are an isotonic fit of the embedded
// distances along the ranking, so they rise even where the reference has it out of order.
class ShellRadii {
 public:
  ShellRadii(const PointsView& points, const Ranking& ranking);

  // Shell k lies between edges k and k + 1. The two end edges are guesses, not bounds.
  [[nodiscard]] float edge(Index k) const { return edges_[k]; }
  [[nodiscard]] Item blocks() const { return static_cast<Item>(edges_.size()) - 2; }

  [[nodiscard]] bool bounds(Place place) const { return place.low > 0 || place.high < blocks(); }
  [[nodiscard]] float inner(Place place) const { return place.low == 0 ? 0 : edges_[place.low]; }
  [[nodiscard]] float outer(Place place) const {
    return place.high == blocks() ? std::numeric_limits<float>::infinity() : edges_[place.high + 1];
  }
  [[nodiscard]] float radius(Place place) const {
    return (edges_[place.low] + edges_[place.high + 1]) / 2;
  }
  // Of the item's distance about `radius`.
  [[nodiscard]] float variance(Place place) const {
    const float thickness = edges_[place.high + 1] - edges_[place.low];
    const bool open = place.low == 0 || place.high == blocks();
    return misfit_ + thickness * thickness * (open ? 1.0F : 1.0F / 12);
  }

 private:
  std::vector<float> edges_;
  float misfit_ = 1e-12F;
};

}  // namespace lloe
