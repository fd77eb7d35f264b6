#include "bindings/convert.h"
#include "lloe/objective/landmark_loss.h"
#include "lloe/objective/rank_stress.h"
#include "lloe/oracle/sorting.h"
#include "lloe/reference/lsoe.h"
#include "lloe/reference/spectral_start.h"

namespace lloe::bindings {
namespace {

Rankings rankings_from(const ItemArray& viewpoints, const Array<std::int64_t>& offsets,
                       const ItemArray& order, const Array<std::uint8_t>& tied) {
  const auto cuts = span_of(offsets);
  require_offsets(cuts, order.size(), tied.size());
  require(viewpoints.size() == offsets.size() - 1, "each ranking needs a viewpoint");
  Rankings rankings;
  for (Index i = 0; i < viewpoints.size(); ++i) {
    const auto own = span_of(order).subspan(cuts[i], cuts[i + 1] - cuts[i]);
    const auto flags = span_of(tied).subspan(cuts[i], own.size());
    rankings.all.push_back({.viewpoint = span_of(viewpoints)[i],
                            .order = {own.begin(), own.end()},
                            .tied = {flags.begin(), flags.end()},
                            .loose = {}});
  }
  return rankings;
}

py::tuple arrays_from(const Rankings& rankings, size_t count) {
  std::vector<Item> viewpoints;
  std::vector<std::int64_t> offsets{0};
  std::vector<Item> order;
  std::vector<std::uint8_t> tied;
  for (const Ranking& ranking :
       std::span(rankings.all).first(std::min(count, rankings.all.size()))) {
    viewpoints.push_back(ranking.viewpoint);
    order.insert(order.end(), ranking.order.begin(), ranking.order.end());
    tied.insert(tied.end(), ranking.tied.begin(), ranking.tied.end());
    offsets.push_back(std::ssize(order));
  }
  return py::make_tuple(array_of(viewpoints), array_of(offsets), array_of(order), array_of(tied));
}

}  // namespace

void bind_reference(py::module_& module) {
  local_class<Rankings>(module, "Rankings")
      .def(py::init<>())
      .def(py::init(&rankings_from))
      .def("arrays", &arrays_from, "count"_a = std::numeric_limits<Item>::max())
      .def("__len__", [](const Rankings& rankings) { return rankings.all.size(); })
      .def("add_viewpoints",
           [](Rankings& rankings, const ItemArray& viewpoints) {
             for (const Item viewpoint : span_of(viewpoints)) {
               rankings.all.emplace_back().viewpoint = viewpoint;
             }
           })
      .def(
          "extend",
          [](Rankings& rankings, Asker& asker, const ItemArray& members, const ItemArray& newcomers,
             Index allowance, size_t first) {
            require(first <= rankings.all.size(), "no such ranking");
            released([&, items = span_of(members), rows = rows_of(newcomers)] {
              extend_rankings(asker, items, rows, allowance,
                              std::span(rankings.all).subspan(first));
            });
          },
          "asker"_a, "members"_a, "newcomers"_a, "allowance"_a, "first"_a = 0)
      .def("error",
           [](const Rankings& rankings, const Array<double>& points) {
             return released([&, view = rows_of(points)] { return ranking_error(view, rankings); });
           })
      .def("support", [](const Rankings& rankings, Index members) {
        return ranking_support(rankings, members);
      });

  module.def("rank_nearest", [](Asker& asker, const ItemArray& viewpoints, Index count) {
    return released([&, items = span_of(viewpoints)] { return rank_nearest(asker, items, count); });
  });
  module.def("spectral_start",
             [](const Rankings& by_landmark, const Rankings& by_item, Index dimension) {
               return released([&] { return spectral_start(by_landmark, by_item, dimension); });
             });
  module.def(
      "descend_lsoe",
      [](const Rankings& by_landmark, const Rankings& by_item, const Array<double>& start,
         double margin, double damping, int evaluations) {
        Points points = rows_of(start);
        const auto summary = released([&] {
          return descend_lsoe(by_landmark, by_item, {margin, damping},
                              {.max_evaluations = evaluations, .loss_tolerance = 1e-4}, points);
        });
        return std::pair(std::move(points), summary);
      },
      "by_landmark"_a, "by_item"_a, "start"_a, "margin"_a, "damping"_a, "evaluations"_a);
  module.def("descend_stress", [](const Rankings& rankings, const Array<double>& start, double rise,
                                  double damping, int evaluations, double tolerance) {
    Points points = rows_of(start);
    const auto summary = released([&] {
      return descend_stress(rankings, rise, damping,
                            {.max_evaluations = evaluations, .loss_tolerance = tolerance}, points);
    });
    return std::pair(std::move(points), summary);
  });
  module.def("rank_stress", [](const Rankings& rankings, const Array<double>& grouping,
                               const Array<double>& points, double rise) {
    Points gradient;
    const double loss = released([&, first = rows_of(grouping), view = rows_of(points)] {
      return RankStress(rankings, first, rise)(view, gradient);
    });
    return std::pair(loss, std::move(gradient));
  });
  module.def("landmark_loss", [](const Rankings& by_landmark, const Rankings& by_item,
                                 const Array<double>& points, double margin) {
    Points gradient;
    const double loss = released([&, view = rows_of(points)] {
      return LandmarkLoss(by_landmark, by_item, margin)(view, gradient);
    });
    return std::pair(loss, std::move(gradient));
  });
}

}  // namespace lloe::bindings
