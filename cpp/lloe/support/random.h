#pragma once

#include <cstdint>

#include "lloe/support/types.h"

namespace lloe {

// The SplitMix64 finaliser.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebULL;
  return value ^ (value >> 31U);
}

// Our own generator: its draws are the same under every compiler and NumPy, which a journal relies
// on, and never coincide with data that a user drew from the same seed.
class Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0)
      : state_(scramble(scramble(seed + kStep) + stream)) {}

  std::uint64_t bits() { return scramble(state_ += kStep); }
  double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }
  Item below(Index bound) { return static_cast<Item>(uniform() * static_cast<double>(bound)); }

 private:
  static constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15ULL;
  std::uint64_t state_;
};

}  // namespace lloe
