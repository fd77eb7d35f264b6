cmake_minimum_required(VERSION 3.21)
project(lloe_native LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Eigen chooses its vector instructions at compile time, so the extension is built once a level.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(LLOE_LEVELS "baseline;v3;v4" CACHE STRING "Instruction levels to build")
else()
  set(LLOE_LEVELS "baseline" CACHE STRING "Instruction levels to build")
endif()
option(LLOE_SANITIZE "Build with ASan and UBSan" OFF)
option(LLOE_UNITY "Parse Eigen once a level; turn off to rebuild single files" ON)

find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
install(TARGETS _cpu LIBRARY DESTINATION lloe_native)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER sources EXCLUDE REGEX "/cpu\\.cpp$")

foreach(level IN LISTS LLOE_LEVELS)
  set(target _core_${level})
  pybind11_add_module(${target} NO_EXTRAS ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LLOE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${target} PRIVATE cpp)
  target_include_directories(${target} SYSTEM PRIVATE extern/eigen extern/lbfgspp)
  # EIGEN_NO_CPUID: products must not round differently on processors with other caches.
  target_compile_definitions(${target} PRIVATE LLOE_MODULE=${target} EIGEN_DONT_PARALLELIZE
                             EIGEN_NO_CPUID EIGEN_MAX_ALIGN_BYTES=64 EIGEN_USE_AVX512_GEMM_KERNELS=0)
  target_compile_options(${target} PRIVATE -Wall -fno-math-errno -fno-trapping-math)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_CXX)
  if(NOT level STREQUAL "baseline")
    target_compile_options(${target} PRIVATE -march=x86-64-${level})
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Eigen's fixed-size arrays are registers only once inlined, and GCC gives up in a large unit.
    target_compile_options(${target} PRIVATE --param=inline-unit-growth=400
                           -Wno-maybe-uninitialized -Wno-uninitialized -Wno-array-bounds)
  endif()
  if(LLOE_SANITIZE)
    set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE ${sanitize} -O1 -g1 -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE ${sanitize})
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION lloe_native)
endforeach()
