#include "bindings/convert.h"
#include "lloe/oracle/graph_oracle.h"
#include "lloe/oracle/matrix_oracle.h"
#include "lloe/oracle/question_set.h"
#include "lloe/oracle/vector_oracle.h"

namespace lloe::bindings {
namespace {

// Calls answer(a, b, c) with three int64 arrays; it returns the codes of Answer. If it stands in
// front of a `source`, hints reach that.
class PythonOracle final : public Oracle {
 public:
  PythonOracle(py::function answer, Index size, Index batch, const Oracle* source)
      : Oracle(size), answer_(std::move(answer)), batch_(batch), source_(source) {
    require(source == nullptr || source->size() == size, "the source has other items");
    require(batch >= 1, "a batch holds at least one question");
  }

  void ask(std::span<const Question> questions, std::span<Answer> answers) const override {
    with_gil([&] { ask_in_batches(questions, answers); });
  }

  [[nodiscard]] bool costly_viewpoints() const override {
    return source_ != nullptr && source_->costly_viewpoints();
  }

  void expect(Items items) const override {
    if (source_ != nullptr) source_->expect(items);
  }

 private:
  void ask_in_batches(std::span<const Question> questions, std::span<Answer> answers) const {
    const Index total = std::ssize(questions);
    const Index batches = ceil_div(total, batch_);
    for (Index k = 0; k < batches; ++k) {
      const Index first = total * k / batches;
      const Index count = total * (k + 1) / batches - first;
      std::array columns{Array<std::int64_t>(count), Array<std::int64_t>(count),
                         Array<std::int64_t>(count)};
      const std::array to{columns[0].mutable_data(), columns[1].mutable_data(),
                          columns[2].mutable_data()};
      for (Index i = 0; i < count; ++i) {
        to[0][i] = questions[first + i].viewpoint;
        to[1][i] = questions[first + i].first;
        to[2][i] = questions[first + i].second;
      }
      const Array<std::int8_t> reply = answer_(columns[0], columns[1], columns[2]);
      require(reply.size() == count, "each question needs one answer");
      std::ranges::transform(span_of(reply), answers.begin() + first, [](std::int8_t code) {
        return static_cast<Answer>(std::clamp<std::int8_t>(code, -1, 2));
      });
    }
  }

  py::function answer_;
  Index batch_;
  const Oracle* source_;
};

template <class T, class... Others>
Table table_of(const py::array& array, char kind, const auto&... other_kinds) {
  if (array.dtype().kind() == kind && array.itemsize() == sizeof(T)) {
    const bool native = array.dtype().attr("isnative").cast<bool>();
    return (native ? Table::of<T, false> : Table::of<T, true>)(array.data(), array.shape(0),
                                                               array.shape(1), array.strides(0),
                                                               array.strides(1));
  }
  if constexpr (sizeof...(Others) > 0) return table_of<Others...>(array, other_kinds...);
  throw py::type_error("unsupported number type");
}

Table table_of(const py::array& array) {
  require(array.ndim() == 2, "expected a two-dimensional array");
  return table_of<double, long double, float, Eigen::half, std::uint8_t, std::uint16_t,
                  std::uint32_t, std::uint64_t, std::int8_t, std::int16_t, std::int32_t,
                  std::int64_t, std::uint8_t>(array, 'f', 'f', 'f', 'f', 'u', 'u', 'u', 'u', 'i',
                                              'i', 'i', 'i', 'b');
}

// Owns the arrays that a SparseRows borrows.
struct SparseArrays {
  Array<std::int64_t> offsets;
  ItemArray columns;
  Array<double> values;

  [[nodiscard]] SparseRows rows() const {
    return {span_of(offsets), span_of(columns), span_of(values)};
  }
};

std::vector<Question> questions_of(const ItemArray& array) {
  const auto rows = rows_of(array);
  require(rows.cols() == 3, "a question has three items");
  std::vector<Question> questions(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) questions[i] = {rows(i, 0), rows(i, 1), rows(i, 2)};
  return questions;
}

Array<std::int8_t> ask(Asker& asker, const ItemArray& array) {
  require_within(span_of(array), asker.oracle().size());
  const auto questions = questions_of(array);
  std::vector<Answer> answers(questions.size());
  released([&] { asker.ask(questions, answers); });
  return Array<std::int8_t>(std::ssize(answers),
                            reinterpret_cast<const std::int8_t*>(answers.data()));
}

}  // namespace

void bind_oracles(py::module_& module) {
  py::enum_<Metric>(module, "Metric", py::module_local())
      .value("euclidean", Metric::kEuclidean)
      .value("cosine", Metric::kCosine)
      .value("manhattan", Metric::kManhattan);
  local_class<SparseArrays>(module, "SparseArrays")
      .def(py::init<Array<std::int64_t>, ItemArray, Array<double>>());
  local_class<Oracle>(module, "Oracle")
      .def_property_readonly("size", &Oracle::size)
      .def_property_readonly("built_in", &Oracle::built_in)
      .def_property_readonly("costly_viewpoints", &Oracle::costly_viewpoints)
      .def("expect", [](const Oracle& oracle, const ItemArray& items) {
        require_within(span_of(items), oracle.size());
        released([&, view = span_of(items)] { oracle.expect(view); });
      });

  // Each oracle borrows its arrays.
  module.def(
      "dense_oracle",
      [](const py::array& head, const py::array& tail, Metric metric) {
        return dense_oracle(table_of(head), table_of(tail), metric);
      },
      py::arg().noconvert(), py::arg().noconvert(), py::arg(), py::keep_alive<0, 1>(),
      py::keep_alive<0, 2>());
  module.def(
      "sparse_oracle",
      [](const SparseArrays& head, const SparseArrays& tail, Metric metric) {
        return sparse_oracle(head.rows(), tail.rows(), metric);
      },
      py::keep_alive<0, 1>(), py::keep_alive<0, 2>());
  module.def(
      "matrix_oracle",
      [](const py::array& matrix) -> std::unique_ptr<Oracle> {
        return std::make_unique<MatrixOracle>(table_of(matrix));
      },
      py::arg().noconvert(), py::keep_alive<0, 1>());
  module.def(
      "graph_oracle",
      [](const SparseArrays& edges, double max_depth) {
        return graph_oracle(edges.rows(), max_depth);
      },
      py::keep_alive<0, 1>());
  module.def(
      "python_oracle",
      [](py::function answer, Index size, Index batch,
         const Oracle* source) -> std::unique_ptr<Oracle> {
        return std::make_unique<PythonOracle>(std::move(answer), size, batch, source);
      },
      "answer"_a, "size"_a, "batch"_a, "source"_a = nullptr, py::keep_alive<0, 4>());

  local_class<Asker>(module, "Asker")
      .def(py::init<const Oracle&, std::int64_t>(), py::keep_alive<1, 2>())
      .def_property_readonly("count", &Asker::count)
      .def_readwrite("saturates", &Asker::saturates)
      .def("charge", &Asker::charge)
      .def("ask", &ask);

  local_class<QuestionSet>(module, "QuestionSet")
      .def(py::init<>())
      .def("insert", [](QuestionSet& set, const ItemArray& array) {
        std::vector<std::uint8_t> fresh;
        for (const Question& question : questions_of(array)) {
          fresh.push_back(static_cast<std::uint8_t>(set.insert(question)));
        }
        return array_of(fresh).attr("view")("bool");
      });
}

}  // namespace lloe::bindings
