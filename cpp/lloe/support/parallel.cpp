#include "lloe/support/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <utility>

namespace lloe {
namespace {

thread_local int thread_count = 1;
thread_local bool in_region = false;
thread_local bool is_helper = false;
void (*interrupt_hook)() = nullptr;

// A child forked while libgomp holds idle threads would hang in its first parallel region.
[[maybe_unused]] const int fork_guard =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

int set_thread_count(int count) { return std::exchange(thread_count, std::max(count, 1)); }

int openmp_thread_limit() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

void set_interrupt_hook(void (*hook)()) { interrupt_hook = hook; }

void check_interrupt() {
  if (is_helper || interrupt_hook == nullptr) return;
  thread_local auto last = std::chrono::steady_clock::now();
  const auto now = std::chrono::steady_clock::now();
  if (now - last < std::chrono::milliseconds(100)) return;
  last = now;
  interrupt_hook();
}

void parallel_for(Index count, const std::function<void(Index)>& task) {
  if (count <= 1 || thread_count == 1 || in_region) {
    for (Index i = 0; i < count; ++i) {
      check_interrupt();
      task(i);
    }
    return;
  }
  std::atomic<Index> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
#pragma omp parallel num_threads(thread_count)
  {
    in_region = true;
    is_helper = omp_get_thread_num() != 0;
    try {
      for (Index i = next++; i < count; i = next++) {
        check_interrupt();
        task(i);
      }
    } catch (...) {
      next = count;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    in_region = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lloe
