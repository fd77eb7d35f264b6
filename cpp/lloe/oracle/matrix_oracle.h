#pragma once

#include "lloe/oracle/oracle.h"
#include "lloe/oracle/table.h"

namespace lloe {

// Row a holds the dissimilarities from viewpoint a.
class MatrixOracle final : public BuiltInOracle {
 public:
  explicit MatrixOracle(const Table& matrix) : BuiltInOracle(matrix.rows()), matrix_(matrix) {
    require(matrix.rows() == matrix.columns(), "the matrix must be square");
  }

  void look(Item viewpoint, std::span<Sighting> sightings) const override {
    for (Sighting& sighting : sightings) {
      double distance = 0;
      matrix_.read(viewpoint, sighting.item, 1, &distance);
      record(sighting, distance);
    }
  }

 private:
  Table matrix_;
};

}  // namespace lloe
