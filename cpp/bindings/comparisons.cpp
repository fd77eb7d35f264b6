#include "bindings/convert.h"
#include "lloe/fit/calibration.h"
#include "lloe/fit/features.h"
#include "lloe/fit/groups.h"
#include "lloe/fit/joint_fit.h"
#include "lloe/refine/near_ties.h"
#include "lloe/refine/neighbor_stress.h"

namespace lloe::bindings {
namespace {

// Owns the arrays that a ComparisonList borrows.
struct ListArrays {
  ItemArray rows;
  Array<float> weights, sharpness;
  ItemArray participants;
  int form;
  Index picks;

  [[nodiscard]] ComparisonList list() const {
    require(form >= 0 && form <= static_cast<int>(Form::kCentral), "an unknown form of answer");
    return {rows_of(rows),         span_of(weights),        span_of(sharpness),
            span_of(participants), static_cast<Form>(form), picks};
  }
};

std::vector<ComparisonList> lists_of(const std::vector<ListArrays>& arrays) {
  std::vector<ComparisonList> lists;
  lists.reserve(arrays.size());
  for (const ListArrays& one : arrays) lists.push_back(one.list());
  return lists;
}

void bind_predictions(py::module_& module) {
  const Array<double> no_weights(std::vector<Index>{0, 0});
  local_class<Prediction>(module, "Prediction")
      .def(py::init([](const std::vector<ListArrays>& arrays, const LossOptions& options,
                       const Array<double>& points, const Array<double>& weights) {
             const Distances distances(rows_of(points), rows_of(weights));
             return released(
                 [&, lists = lists_of(arrays)] { return Prediction(lists, options, distances); });
           }),
           "comparisons"_a, "options"_a, "points"_a, "weights"_a = no_weights)
      .def("log_probabilities", [](const Prediction& self, double sharpness, double guesses) {
        return released([&] { return self.log_probabilities({sharpness, guesses}); });
      });
  module.def("calibrate", [](const std::vector<const Prediction*>& predictions) {
    require(std::ranges::count(predictions, nullptr) == 0, "None is no prediction");
    const auto found = released([&] { return Prediction::calibrate(predictions); });
    return std::pair(found.sharpness, found.guesses);
  });
  module.def(
      "relative_margins",
      [](const Array<double>& points, const ItemArray& rows, const Array<double>& weights,
         const ItemArray& participants) {
        const Distances distances(rows_of(points), rows_of(weights));
        return released([&, list = rows_of(rows), who = span_of(participants)] {
          return relative_margins(distances, list, who);
        });
      },
      "points"_a, "rows"_a, "weights"_a = no_weights, "participants"_a = ItemArray(0));
}

void bind_features(py::module_& module) {
  local_class<FeaturePrior>(module, "FeaturePrior")
      .def(py::init([](const Array<float>& scores, const Array<double>& base) {
        return released(
            [own = rows_of(scores), map = rows_of(base)] { return FeaturePrior(own, map); });
      }))
      .def("split",
           [](const FeaturePrior& self, const Array<double>& points, double ratio) {
             auto parts = released([&, view = rows_of(points)] { return self.split(view, ratio); });
             return std::pair(std::move(parts.by_base), std::move(parts.coefficients));
           })
      .def("fit", [](const FeaturePrior& self, const std::vector<ListArrays>& arrays,
                     const LossOptions& options, double ratio, const Array<double>& centres,
                     const Array<double>& start, int evaluations, double tolerance) {
        Points parameters = rows_of(start);
        const auto summary = released([&, lists = lists_of(arrays), fixed = rows_of(centres)] {
          return self.fit(lists, options, ratio, fixed,
                          {.max_evaluations = evaluations, .loss_tolerance = tolerance},
                          parameters);
        });
        return std::pair(std::move(parameters), summary);
      });
  module.def("row_products", [](const Array<float>& rows, const Array<float>& matrix) {
    return released(
        [left = rows_of(rows), right = rows_of(matrix)] { return row_products(left, right); });
  });
}

}  // namespace

void bind_comparisons(py::module_& module) {
  py::enum_<Loss>(module, "Loss", py::module_local())
      .value("soe", Loss::kSoe)
      .value("ste", Loss::kSte)
      .value("tste", Loss::kTste)
      .value("ckl", Loss::kCkl)
      .value("gnmds", Loss::kGnmds)
      .value("logistic", Loss::kLogistic)
      .value("ratio", Loss::kRatio);
  local_class<LossOptions>(module, "LossOptions")
      .def(py::init<Loss, float, float, float, double, Index, double>(), "loss"_a, "margin"_a = 1,
           "degrees"_a = 1, "lapse"_a = 0, "ridge"_a = 0, "participants"_a = 0,
           "weight_ridge"_a = 0);
  local_class<ListArrays>(module, "ComparisonList")
      .def(py::init<ItemArray, Array<float>, Array<float>, ItemArray, int, Index>(), "rows"_a,
           "weights"_a, "sharpness"_a = Array<float>(0), "participants"_a = ItemArray(0),
           "form"_a = static_cast<int>(Form::kPairs), "picks"_a = 1);
  bind_predictions(module);
  bind_features(module);

  local_class<ProximalPenalty>(module, "ProximalPenalty")
      .def(py::init<>())
      .def(py::init<Points, Vector>());

  module.def("comparison_loss", [](const std::vector<ListArrays>& arrays,
                                   const LossOptions& options, const Array<double>& points) {
    Points gradient;
    const double loss = released([&, lists = lists_of(arrays), view = rows_of(points)] {
      return ComparisonLoss(lists, view.rows(), view.cols(), options)(view, gradient);
    });
    return std::pair(loss, std::move(gradient));
  });
  module.def(
      "fit_jointly",
      [](const std::vector<ListArrays>& arrays, const LossOptions& options,
         const Array<double>& start, int evaluations, double tolerance,
         const ProximalPenalty& proximal) {
        Points points = rows_of(start);
        const auto summary = released([&, lists = lists_of(arrays)] {
          return fit_jointly(lists, options, proximal,
                             {.max_evaluations = evaluations, .loss_tolerance = tolerance}, points);
        });
        return std::pair(std::move(points), summary);
      },
      "comparisons"_a, "options"_a, "start"_a, "evaluations"_a, "tolerance"_a,
      "proximal"_a = ProximalPenalty{});
  module.def("place_singly",
             [](const ListArrays& arrays, const Array<std::int64_t>& offsets,
                const LossOptions& options, const Array<double>& start, Index first_free) {
               Points points = rows_of(start);
               released([&, list = arrays.list(), cuts = span_of(offsets)] {
                 place_singly(list, cuts, options, first_free, points);
               });
               return points;
             });
  module.def("near_tie_questions",
             [](const Array<double>& points, const ItemArray& members, const ItemArray& quotas,
                const ItemArray& neighbours, double width, Index pool, std::uint64_t seed,
                QuestionSet& asked) {
               return released([&, view = rows_of(points), items = span_of(members),
                                wanted = span_of(quotas), near = rows_of(neighbours)] {
                 return near_tie_questions(view, items, wanted, near, {width, pool, seed}, asked);
               });
             });
  local_class<NeighborOptions>(module, "NeighborOptions")
      .def(py::init<int, Index, float, float, float, float>(), "steps"_a, "nearest"_a, "shrink"_a,
           "stretch"_a, "rate"_a, "momentum"_a);
  module.def("order_neighbors", [](const ItemArray& lists, const Array<float>& home,
                                   const Eigen::VectorXf& stiffness, const ItemArray& pinned,
                                   const NeighborOptions& options, const Array<float>& start) {
    FloatRows points = rows_of(start);
    released([&, rows = rows_of(lists), homes = rows_of(home), fixed = span_of(pinned)] {
      order_neighbors(rows, homes, stiffness, fixed, options, points);
    });
    return points;
  });
  module.def("dense_groups",
             [](const ItemArray& rows, const Array<std::uint64_t>& keys, Index items, Index few) {
               return array_of(released([&, view = rows_of(rows), own = span_of(keys)] {
                 return dense_groups(view, own, items, few);
               }));
             });
  module.def("connected_groups", [](const ItemArray& rows, Index items) {
    return array_of(released([&, view = rows_of(rows)] { return connected_groups(view, items); }));
  });
}

}  // namespace lloe::bindings
