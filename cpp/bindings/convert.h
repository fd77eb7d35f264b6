#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/gil.h"
#include "lloe/oracle/oracle.h"

namespace lloe::bindings {

namespace py = pybind11;
using py::literals::operator""_a;

// NumPy copies an array that is not contiguous, not aligned or of another type.
template <class T>
using Array = py::array_t<T, int{py::array::c_style} | int{py::array::forcecast} |
                                 int{py::detail::npy_api::NPY_ARRAY_ALIGNED_}>;
using ItemArray = Array<Item>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <class T>
Eigen::Map<const RowMatrix<T>> rows_of(const Array<T>& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return {span_of(array).data(), array.shape(0), array.shape(1)};
}

template <class T>
Array<T> array_of(const std::vector<T>& values) {
  return Array<T>(std::ssize(values), values.data());
}

// Several builds of the extension may share a process, so no type is registered globally.
template <class T, class... Extra>
auto local_class(py::module_& module, const char* name) {
  return py::class_<T, Extra...>(module, name, py::module_local());
}

void bind_support(py::module_& module);
void bind_oracles(py::module_& module);
void bind_reference(py::module_& module);
void bind_placement(py::module_& module);
void bind_comparisons(py::module_& module);

}  // namespace lloe::bindings
