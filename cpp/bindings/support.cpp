#include <charconv>

#include "bindings/convert.h"
#include "lloe/support/lbfgs.h"
#include "lloe/support/linalg.h"
#include "lloe/support/neighbors.h"
#include "lloe/support/placeable.h"

namespace lloe::bindings {

void bind_support(py::module_& module) {
  set_interrupt_hook([] {
    with_gil([] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
  });
  module.def("set_thread_count", &set_thread_count);
  module.def("openmp_thread_limit", &openmp_thread_limit);

  local_class<Random>(module, "Random")
      .def(py::init<std::uint64_t, std::uint64_t>(), "seed"_a, "stream"_a = 0)
      .def("bits", &Random::bits)
      .def("uniform", [](Random& random, size_t count) {
        std::vector<double> values(count);
        for (double& value : values) value = random.uniform();
        return array_of(values);
      });

  local_class<SolverSummary>(module, "SolverSummary")
      .def_readonly("loss", &SolverSummary::loss)
      .def_readonly("evaluations", &SolverSummary::evaluations)
      .def_property_readonly("stop", [](const SolverSummary& summary) {
        if (summary.stop == Stop::kConverged) return "converged";
        return summary.stop == Stop::kStalled ? "no further descent" : "evaluation limit";
      });

  module.def("can_place", py::vectorize(can_place));
  // Each row as the shortest text that reads back the same, with a comma before each number.
  module.def("rows_as_text", [](const Array<double>& points) {
    std::vector<std::string> lines;
    const auto rows = rows_of(points);
    for (const auto& row : rows.rowwise()) {
      std::string& line = lines.emplace_back();
      for (const double value : row) {
        std::array<char, 32> text{','};
        line.append(text.data(), std::to_chars(&text[1], text.data() + text.size(), value).ptr);
      }
    }
    return lines;
  });
  module.def("principal_frame", [](const Array<double>& points) {
    return released([view = rows_of(points)] { return principal_frame(view); });
  });
  module.def("symmetric_spectrum", [](const Array<double>& matrix) {
    const auto view = rows_of(matrix);
    require_points(view);
    require(view.rows() == view.cols(), "the matrix must be square");
    auto found = released([&] { return symmetric_spectrum(view); });
    return std::pair(std::move(found.values), std::move(found.vectors));
  });
  module.def("aligned_to", [](const Array<double>& source, const Array<double>& target) {
    return released(
        [from = rows_of(source), to = rows_of(target)] { return aligned_to(from, to); });
  });
  module.def("nearest_points",
             [](const Array<double>& queries, const Array<double>& points, Index count) {
               return released([&, from = rows_of(queries), to = rows_of(points)] {
                 return nearest_points(from, to, count);
               });
             });
}

}  // namespace lloe::bindings
