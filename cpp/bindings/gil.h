#pragma once

#include <pybind11/pybind11.h>

#include <utility>

namespace lloe::bindings {

// This thread's state while it runs without the GIL.
inline thread_local PyThreadState* released_state = nullptr;

// Gives up the GIL, or takes it back, for its lifetime.
template <bool Release>
class GilScope {
 public:
  GilScope() { Release ? release() : acquire(); }
  ~GilScope() { Release ? acquire() : release(); }
  GilScope(const GilScope&) = delete;
  GilScope& operator=(const GilScope&) = delete;

 private:
  static void release() { released_state = PyEval_SaveThread(); }
  static void acquire() { PyEval_RestoreThread(std::exchange(released_state, nullptr)); }
};

// Runs work() without the GIL. It may read the arguments' buffers, but no Python object.
template <class Work>
auto released(const Work& work) {
  const GilScope<true> scope;
  return work();
}

// Runs work() with the GIL, on the thread that called into the core.
template <class Work>
void with_gil(const Work& work) {
  if (released_state == nullptr) return work();
  const GilScope<false> scope;
  work();
}

}  // namespace lloe::bindings
