#pragma once

#include <memory>

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/table.h"

namespace lloe {

// Shortest paths in a symmetric graph. Paths longer than `max_depth` count as infinite.
std::unique_ptr<Oracle> graph_oracle(const SparseRows& edges, double max_depth);

}  // namespace lloe
