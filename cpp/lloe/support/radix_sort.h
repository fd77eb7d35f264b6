#pragma once

#include <array>
#include <bit>
#include <numeric>

#include "lloe/support/types.h"

namespace lloe {

// A stable sort by a float member that is never negative.
template <class T>
void radix_sort(std::vector<T>& values, std::vector<T>& spare, float T::* key) {
  std::array<std::array<int, 256>, 4> starts{};
  const auto digit = [key](const T& value, unsigned pass) {
    return std::bit_cast<std::uint32_t>(value.*key) >> 8 * pass & 255U;
  };
  for (const T& value : values) {
    for (unsigned pass = 0; pass < 4; ++pass) ++starts[pass][digit(value, pass)];
  }
  spare.resize(values.size());
  for (unsigned pass = 0; pass < 4; ++pass) {
    std::exclusive_scan(starts[pass].begin(), starts[pass].end(), starts[pass].begin(), 0);
    for (const T& value : values) spare[starts[pass][digit(value, pass)]++] = value;
    values.swap(spare);
  }
}

}  // namespace lloe
