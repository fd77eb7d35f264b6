#pragma once

#include "lloe/support/packed.h"

namespace lloe {

// One item's shells, an entry for each anchor, padded with shells of no weight.
struct Shells {
  Eigen::ArrayXf inner, outer;  // the bounds that the answers give
  Eigen::ArrayXf radius;        // where the item is expected between them
  Eigen::ArrayXf weight;        // of a step away from `radius`
  Eigen::ArrayXf wall;          // of a step outside the bounds
  Index count = 0;              // entries in use, a multiple of the pack width

  explicit Shells(Index size)
      : inner(Eigen::ArrayXf::Zero(size)),
        outer(inner),
        radius(inner),
        weight(inner),
        wall(inner) {}
};

// A pack of shells' loss, and its derivative against the distances to their anchors.
struct ShellTerms {
  Pack value, derivative;
};

// Eq. 2 of Anderton & Aslam (2019) as written: max(0, (distance − radius)² − margin²).
inline ShellTerms equation_two(const Shells& shells, Index at, const Pack& distances) {
  const Pack weight = load(&shells.weight[at]);
  const Pack off = distances - load(&shells.radius[at]);
  const Pack margin = (load(&shells.outer[at]) - load(&shells.inner[at])) / 2;
  const Pack value = weight * (off.square() - margin.square()).max(0.0F);
  return {value, 2 * weight * off * (value * 1e30F).min(1.0F)};
}

// Eq. 2 is flat inside the shells, so a solver stops at the edge of their intersection. This form
// pulls to the middle of each shell, as firmly as the shell is thin, and keeps the walls of thick
// ones.
inline ShellTerms weighted_shells(const Shells& shells, Index at, const Pack& distances) {
  const Pack off = distances - load(&shells.radius[at]);
  const Pack outside =
      distances - distances.max(load(&shells.inner[at])).min(load(&shells.outer[at]));
  const Pack inward = load(&shells.weight[at]) * off;
  const Pack push = load(&shells.wall[at]) * outside;
  return {(inward * off + push * outside) / 2, inward + push};
}

// Anchors in the two layouts that a loss and its gradient read.
class AnchorSet {
 public:
  AnchorSet() = default;
  explicit AnchorSet(const PointsView& anchors)
      : packed_(anchors),
        rows_(FloatRows::Zero(packed_.padded_size(), round_up(anchors.cols(), kRowWidth))) {
    rows_.topLeftCorner(anchors.rows(), anchors.cols()) = anchors.cast<float>();
  }

  [[nodiscard]] Index padded_size() const { return rows_.rows(); }
  [[nodiscard]] Index padded_dimension() const { return rows_.cols(); }

  // Sums terms(shells, at, distances) over the shells. `scratch` has a float for each anchor.
  template <class Terms>
  float loss(const Terms& terms, const Shells& shells, const float* point, float* scratch,
             float* gradient) const {
    Pack value = Pack::Zero();
    Pack total = Pack::Zero();
    for (Index at = 0; at < shells.count; at += kLanes) {
      const Pack distances = packed_.squared_distances(point, at).sqrt();
      const ShellTerms part = terms(shells, at, distances);
      const Pack factor = part.derivative / (distances + 1e-7F);
      value += part.value;
      total += factor;
      lanes_at(scratch + at) = factor;
    }
    combine_rows(rows_.data(), rows_.cols(), scratch, shells.count, gradient);
    const float sum = total.sum();
    for (Index j = 0; j < rows_.cols(); j += kRowWidth) {
      lanes_at<kRowWidth>(gradient + j) =
          sum * load<kRowWidth>(point + j) - load<kRowWidth>(gradient + j);
    }
    return value.sum();
  }

 private:
  PackedPoints packed_;
  FloatRows rows_;
};

}  // namespace lloe
