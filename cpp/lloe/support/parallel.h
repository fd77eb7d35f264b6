#pragma once

#include <algorithm>
#include <functional>

#include "lloe/support/types.h"

namespace lloe {

// The threads that calls made from this thread may use. Returns the previous count.
int set_thread_count(int count);

// What the CPU affinity, OMP_NUM_THREADS and threadpoolctl allow. Only OpenMP knows the affinity:
// under OMP_PROC_BIND it has pinned the calling thread to one core.
int openmp_thread_limit();

// `hook` runs a few times a second on the calling thread, and throws to cancel the call.
void set_interrupt_hook(void (*hook)());
void check_interrupt();

// Runs task(0) … task(count − 1), serially when nested. The first exception stops the remaining
// tasks and is rethrown here.
void parallel_for(Index count, const std::function<void(Index)>& task);

// Runs task(first, last) over fixed blocks, so that no result depends on the thread count.
template <class Task>
void parallel_blocks(Index count, Index block, const Task& task) {
  parallel_for(ceil_div(count, block),
               [&](Index i) { task(i * block, std::min(count, (i + 1) * block)); });
}

}  // namespace lloe
