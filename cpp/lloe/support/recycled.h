#pragma once

#include <vector>

namespace lloe {

// A buffer that a thread keeps between blocks. Where malloc returns large blocks to the system at
// once, as on Dask's workers, fresh pages would cost a third of the time.
// Buffers that are in use at the same time need different tags.
template <class T, class Tag = void>
class Recycled : public std::vector<T> {
 public:
  Recycled() { this->swap(spare()); }
  ~Recycled() { this->swap(spare()); }
  Recycled(const Recycled&) = delete;
  Recycled& operator=(const Recycled&) = delete;

 private:
  static std::vector<T>& spare() {
    thread_local std::vector<T> kept;
    return kept;
  }
};

}  // namespace lloe
