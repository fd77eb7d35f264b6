#pragma once

#include "lloe/oracle/oracle.h"

namespace lloe {

// The questions that a run has put, by hash. A judge repeats its mistakes, so asking one again
// teaches nothing, and a held-out question must never reach a fit.
class QuestionSet {
 public:
  // Whether the question was new.
  bool insert(const Question& question) {
    if (4 * ++size_ > 3 * slots_.size()) grow();
    if (place(question.hash() | 1U)) return true;
    --size_;
    return false;
  }

  [[nodiscard]] bool contains(const Question& question) const {
    return slots_[find(question.hash() | 1U)] != 0;
  }

 private:
  [[nodiscard]] size_t find(std::uint64_t key) const {
    size_t slot = (key >> 1U) & (slots_.size() - 1);
    while (slots_[slot] != 0 && slots_[slot] != key) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  bool place(std::uint64_t key) { return std::exchange(slots_[find(key)], key) == 0; }

  void grow() {
    const auto old = std::exchange(slots_, std::vector<std::uint64_t>(2 * slots_.size()));
    for (const std::uint64_t key : old) {
      if (key != 0) place(key);
    }
  }

  std::vector<std::uint64_t> slots_ = std::vector<std::uint64_t>(1024);
  size_t size_ = 0;
};

}  // namespace lloe
