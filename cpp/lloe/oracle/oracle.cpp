#include "lloe/oracle/oracle.h"

#include <array>

namespace lloe {

void BuiltInOracle::ask(std::span<const Question> questions, std::span<Answer> answers) const {
  parallel_blocks(std::ssize(questions), 4096, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      if (i + 1 < last) {
        const Question& next = questions[i + 1];
        for (const Item item : {next.viewpoint, next.first, next.second}) prefetch(item);
      }
      std::array options{Sighting(questions[i].first), Sighting(questions[i].second)};
      look(questions[i].viewpoint, options);
      answers[i] = compare(options[0], options[1]);
    }
  });
}

void BuiltInOracle::estimate(const Targets& targets, Items items, Estimates& out) const {
  const Items viewpoints = targets.are_viewpoints ? Items(targets.items) : items;
  const Items options = targets.are_viewpoints ? items : Items(targets.items);
  std::vector<Sighting> seen(options.begin(), options.end());
  for (Index v = 0; v < std::ssize(viewpoints); ++v) {
    look(viewpoints[v], seen);
    for (Index k = 0; k < std::ssize(seen); ++k) {
      (targets.are_viewpoints ? out.row(k)[v] : out.row(v)[k]) = distance(seen[k]);
    }
  }
}

void Asker::charge(std::int64_t questions) {
  if (count_.fetch_add(questions) + questions > cap_)
    throw std::runtime_error("max_comparisons would be exceeded");
}

void Asker::ask_as_given(std::span<const Question> questions, std::span<Answer> answers) {
  if (questions.empty()) return;
  charge(std::ssize(questions));
  oracle_.ask(questions, answers);
  if (saturates) std::ranges::replace(answers, Answer::kEqual, Answer::kUnknown);
}

void Asker::ask(std::span<const Question> questions, std::span<Answer> answers) {
  if (oracle_.built_in()) {
    ask_as_given(questions, answers);
    return;
  }
  std::vector<Question> shown(questions.size());
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const auto [viewpoint, first, second] = questions[i];
    const bool swap = (first < second) == ((questions[i].hash() & 1U) != 0);
    // Arithmetic, because a branch here would be mispredicted half the time.
    const Item shift = (second - first) * static_cast<Item>(swap);
    shown[i] = {.viewpoint = viewpoint, .first = first + shift, .second = second - shift};
  }
  ask_as_given(shown, answers);
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (answers[i] == Answer::kUnknown) continue;
    const int sign = 2 * static_cast<int>(shown[i].first == questions[i].first) - 1;
    answers[i] = static_cast<Answer>(sign * static_cast<int>(answers[i]));
  }
}

}  // namespace lloe
