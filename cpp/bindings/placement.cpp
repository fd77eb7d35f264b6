#include "bindings/convert.h"
#include "lloe/placement/adaptive_placer.h"
#include "lloe/placement/shell_placer.h"
#include "lloe/support/farthest_first.h"

namespace lloe::bindings {

void bind_placement(py::module_& module) {
  module.def("farthest_first", [](const Array<double>& points, Index count) {
    return array_of(released([&, view = rows_of(points)] { return farthest_first(view, count); }));
  });

  local_class<ShellPlacer>(module, "ShellPlacer")
      .def(py::init([](const Oracle& oracle, const ItemArray& members, const Array<double>& points,
                       const Rankings& anchors, Index shells) {
        return released([&, items = span_of(members), view = rows_of(points)] {
          return std::make_unique<ShellPlacer>(oracle, items, view, anchors, shells);
        });
      }))
      .def("place",
           [](const ShellPlacer& placer, Asker& asker, const ItemArray& items, int votes,
              Index allowance, int steps) {
             auto result = released([&, view = span_of(items)] {
               return placer.place(asker, view, votes, allowance, steps);
             });
             return std::tuple(std::move(result.points), std::move(result.uncertain));
           })
      .def("bounds", [](const ShellPlacer& placer, Asker& asker, const ItemArray& items, int votes,
                        Index allowance) {
        return released(
            [&, view = span_of(items)] { return placer.bounds(asker, view, votes, allowance); });
      });

  module.def("solve_equation_two", [](const Array<double>& anchors, const Array<double>& inner,
                                      const Array<double>& outer, const Array<double>& start,
                                      int evaluations) {
    Points points = rows_of(start);
    released([&, centres = rows_of(anchors), low = rows_of(inner), high = rows_of(outer)] {
      solve_equation_two(centres, low, high, {.max_evaluations = evaluations}, points);
    });
    return points;
  });

  local_class<AdaptivePlacer>(module, "AdaptivePlacer")
      .def(py::init([](const ItemArray& members, const Array<double>& points) {
        return released([items = span_of(members), view = rows_of(points)] {
          return std::make_unique<AdaptivePlacer>(items, view);
        });
      }))
      .def(
          "place",
          [](const AdaptivePlacer& placer, Asker& asker, const ItemArray& items, Index questions,
             float noise, float local_noise, float lapse, float local_share, float prior_width) {
            return released([&, view = span_of(items)] {
              return placer.place(asker, view,
                                  {questions, noise, local_noise, lapse, local_share, prior_width});
            });
          },
          "asker"_a, "items"_a, "questions"_a, "noise"_a, "local_noise"_a, "lapse"_a,
          "local_share"_a, "prior_width"_a);
}

}  // namespace lloe::bindings
