#pragma once

// The ways in which the comparison loss measures a pair of items. `pull` adds the gradient of
// factor·|a − b|²/2, and `add_gradient` that for both pairs of a row.

#include "lloe/objective/comparison_list.h"
#include "lloe/support/packed.h"

namespace lloe {

// From the points. `Packs` is a row's length in packs, or 0 if that is not fixed.
template <int Width, int Packs>
struct DirectPairs {
  const float* points;
  float* gradient;
  Index stride;

  [[nodiscard]] Index length() const { return Packs > 0 ? Index{Packs} * Width : stride; }

  void turn_to(const ComparisonList& /*list*/, Index /*row*/) {}

  [[nodiscard]] float square(Item a, Item b) const {
    return squared_distance<Width>(points + a * length(), points + b * length(), length());
  }

  // Starts fetching an item whose point and gradient are seldom in the cache.
  void prefetch(Item item) const {
    if constexpr (Packs != 1) {
      for (Index j = 0; j < length(); j += 16) {
        __builtin_prefetch(points + item * length() + j);
        __builtin_prefetch(gradient + item * length() + j, 1, 2);
      }
    }
  }

  void pull(Item first, Item second, float factor) const {
    const Index a = first * length();
    const Index b = second * length();
    for (Index j = 0; j < length(); j += Width) {
      const Lanes<Width> part =
          factor * (load<Width>(points + a + j) - load<Width>(points + b + j));
      lanes_at<Width>(gradient + a + j) += part;
      lanes_at<Width>(gradient + b + j) -= part;
    }
  }

  void add_gradient(const Item* row, float by_near, float by_far) const {
    const Index a = row[0] * length();
    const Index b = row[1] * length();
    const Index c = row[2] * length();
    const Index d = row[3] * length();
    for (Index j = 0; j < length(); j += Width) {
      const Lanes<Width> near =
          by_near * (load<Width>(points + a + j) - load<Width>(points + b + j));
      const Lanes<Width> far = by_far * (load<Width>(points + c + j) - load<Width>(points + d + j));
      lanes_at<Width>(gradient + b + j) -= near;
      lanes_at<Width>(gradient + d + j) -= far;
      if (a == c) {
        lanes_at<Width>(gradient + a + j) += near + far;
      } else {
        lanes_at<Width>(gradient + a + j) += near;
        lanes_at<Width>(gradient + c + j) += far;
      }
    }
  }
};

// With the weights on the axes of the row's participant, which follow the items' rows.
template <int Width>
struct WeightedPairs {
  const float* points;
  float* gradient;
  Index length, items, own = 0;

  void turn_to(const ComparisonList& list, Index row) {
    own = (items + list.participants[row]) * length;
  }

  [[nodiscard]] Lanes<Width> difference(Item a, Item b, Index j) const {
    return load<Width>(points + a * length + j) - load<Width>(points + b * length + j);
  }

  [[nodiscard]] float square(Item a, Item b) const {
    Lanes<Width> sum = Lanes<Width>::Zero();
    for (Index j = 0; j < length; j += Width) {
      sum += load<Width>(points + own + j) * difference(a, b, j).square();
    }
    return sum.sum();
  }

  void prefetch(Item /*item*/) const {}

  // A participant's gradient is against the logarithms of the weights.
  void pull(Item a, Item b, float factor) const {
    for (Index j = 0; j < length; j += Width) {
      const Lanes<Width> apart = difference(a, b, j);
      const Lanes<Width> part = factor * load<Width>(points + own + j) * apart;
      lanes_at<Width>(gradient + a * length + j) += part;
      lanes_at<Width>(gradient + b * length + j) -= part;
      lanes_at<Width>(gradient + own + j) += 0.5F * part * apart;
    }
  }

  void add_gradient(const Item* row, float by_near, float by_far) const {
    pull(row[0], row[1], by_near);
    pull(row[2], row[3], by_far);
  }
};

// From a table, for studies with many more comparisons than pairs of items.
struct TabledPairs {
  const float* squares;
  float* derivatives;
  Index items;

  void turn_to(const ComparisonList& /*list*/, Index /*row*/) {}
  [[nodiscard]] float square(Item a, Item b) const { return squares[a * items + b]; }
  void prefetch(Item /*item*/) const {}
  void pull(Item a, Item b, float factor) const { derivatives[a * items + b] += factor; }
  void add_gradient(const Item* row, float by_near, float by_far) const {
    pull(row[0], row[1], by_near);
    pull(row[2], row[3], by_far);
  }
};

}  // namespace lloe
