#pragma once

#include <memory>

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/table.h"

namespace lloe {

enum class Metric : std::uint8_t { kEuclidean, kCosine, kManhattan };

// The items are the rows of `head`, then those of `tail`: a Placer keeps the reference's rows in
// the one and gets new rows in the other.
std::unique_ptr<Oracle> dense_oracle(const Table& head, const Table& tail, Metric metric);
std::unique_ptr<Oracle> sparse_oracle(const SparseRows& head, const SparseRows& tail,
                                      Metric metric);

}  // namespace lloe
