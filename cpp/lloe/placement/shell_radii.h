#pragma once

#include "lloe/oracle/survey.h"

namespace lloe {

// Turns a place in one anchor's ranking into a shell. The radii are an isotonic fit of the embedded
// distances along the ranking, so they rise even where the reference has it out of order. Entries
// that the fit pools have one radius, so a search needs only one pivot among them.
class ShellRadii {
 public:
  ShellRadii() = default;
  ShellRadii(const PointsView& points, const Ranking& ranking);

  // Rows of the reference, nearest first.
  [[nodiscard]] Items pivot_rows() const { return pivots_; }
  [[nodiscard]] Item pivots() const { return static_cast<Item>(pivots_.size()); }

  [[nodiscard]] bool bounds(Place place) const { return place.low > 0 || place.high < pivots(); }
  // Whether all that is known is that the item lies beyond the inner radius.
  [[nodiscard]] bool beyond(Place place) const {
    return place.high == pivots() && place.low < place.high;
  }
  [[nodiscard]] float inner(Place place) const { return place.low == 0 ? 0 : edges_[place.low]; }
  [[nodiscard]] float outer(Place place) const {
    return place.high == pivots() ? std::numeric_limits<float>::infinity() : edges_[place.high + 1];
  }
  [[nodiscard]] float radius(Place place) const {
    return (edges_[place.low] + edges_[place.high + 1]) / 2;
  }
  // What stands in for a shell that has no outer bound.
  [[nodiscard]] float missing_radius() const { return edges_[pivots()]; }
  // Of the item's distance about `radius`.
  [[nodiscard]] float variance(Place place) const {
    const float thickness = edges_[place.high + 1] - edges_[place.low];
    const bool open = place.low == 0 || place.high == pivots();
    return misfit_ + thickness * thickness * (open ? 1.0F : 1.0F / 12);
  }

 private:
  std::vector<Item> pivots_;
  // Shell k lies between edges k and k + 1. The two end edges are guesses, not bounds.
  std::vector<float> edges_;
  float misfit_ = 1e-12F;
};

}  // namespace lloe
