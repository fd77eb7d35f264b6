// Built for the baseline, so that it is safe to import on any processor.

#include <pybind11/pybind11.h>

namespace {

// These also check that the operating system saves the wider registers.
int supported_level() {
#if defined(__x86_64__)
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
        __builtin_cpu_supports("f16c") && __builtin_cpu_supports("lzcnt") &&
        __builtin_cpu_supports("movbe") && __builtin_cpu_supports("avx") &&
        __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("sse3") &&
        __builtin_cpu_supports("ssse3") && __builtin_cpu_supports("sse4.1") &&
        __builtin_cpu_supports("sse4.2"))) {
    return 1;
  }
  if (!(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))) {
    return 3;
  }
  return 4;
#else
  return 1;
#endif
}

}  // namespace

PYBIND11_MODULE(_cpu, module) { module.def("supported_level", &supported_level); }
