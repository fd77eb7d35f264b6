#include "lloe/reference/spectral_start.h"

#include "lloe/support/linalg.h"
#include "lloe/support/parallel.h"

namespace lloe {
namespace {

// Calls add(item, score) with a roughly normal score of each item's nearness.
template <class Add>
void score_ranks(const Ranking& ranking, Index members, const Add& add) {
  std::vector<double> scores(members, 0);
  const auto length = static_cast<double>(ranking.order.size());
  ranking.for_blocks([&](Index first, Index last) {
    const double place = (static_cast<double>(first + last) / 2 + 1) / (length + 2);
    const double score = std::log(1 / place - 1);
    for (Index i = first; i < last; ++i) scores[ranking.order[i]] = score;
  });
  // A loose item takes the score of a bound, which matters where most items are out of reach.
  for (const auto [nearer, farther] : ranking.loose) {
    if (scores[farther] == 0) scores[farther] = scores[nearer];
    if (scores[nearer] == 0) scores[nearer] = scores[farther];
  }
  if (ranking.viewpoint < members) scores[ranking.viewpoint] = std::log(length + 1);
  for (Index i = 0; i < members; ++i) add(i, scores[i]);
}

}  // namespace

Points spectral_start(const Rankings& by_landmark, const Rankings& by_item, Index dimension) {
  const Index landmarks = std::ssize(by_landmark.all);
  const Index items = std::ssize(by_item.all);
  require(dimension >= 1 && dimension <= landmarks && landmarks <= items,
          "there must be a landmark for each dimension");
  by_landmark.validate(landmarks, items);
  by_item.validate(items, landmarks);
  Points scores(landmarks, items);
  parallel_for(landmarks, [&](Index l) {
    score_ranks(by_landmark.all[l], items, [&](Index i, double score) { scores(l, i) = score; });
  });
  parallel_blocks(items, 256, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) {
      score_ranks(by_item.all[i], landmarks, [&](Index l, double score) { scores(l, i) += score; });
    }
  });
  scores.rowwise() -= scores.colwise().mean().eval();
  scores.colwise() -= scores.rowwise().mean().eval();

  // The centred scores are close to the products of landmark and item positions.
  const Points transposed = scores.transpose();
  const auto [values, vectors] = symmetric_spectrum(product(scores, transposed));
  const Vector singular = values.head(dimension).cwiseMax(1e-9 * values[0] + 1e-100).cwiseSqrt();
  const Points left = vectors.leftCols(dimension);
  const Points right = product(transposed, left) * singular.cwiseInverse().asDiagonal();

  // That leaves a linear map open. The landmarks appear on both sides, and fix it.
  const Points own = right.topRows(landmarks).rowwise() - right.topRows(landmarks).colwise().mean();
  const Points metric = product(pseudo_inverse(transposed_product(own, own)),
                                transposed_product(own, Points(left * singular.asDiagonal())));
  const auto [stretch, axes] = symmetric_spectrum(Points(metric + metric.transpose()));
  const Vector lengths = stretch.cwiseMax(1e-3 * stretch.cwiseAbs().maxCoeff()).cwiseSqrt();
  return product(right, axes) * lengths.asDiagonal();
}

}  // namespace lloe
