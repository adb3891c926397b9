#pragma once

// Products with a tall matrix M, on one thread. With few columns BLAS spends longer repacking M than multiplying, so
// these read it in place.

#include "base/blas.hpp"
#include "base/memory.hpp"

namespace structsparse {

/// M'M
Symmetric column_gram(const MatrixView<double>& m);

/// A copy of a small matrix F, laid out for products M F.
class RightFactor {
 public:
  explicit RightFactor(const MatrixView<double>& f);

  /// out = M F, in the order of M. Columns of a column-major result are `stride` apart. Rows of the other adjoin.
  void multiply(const MatrixView<double>& m, double* out, Index stride) const;

 private:
  Uninitialised<double> values_;
  MatrixView<double> f_;  // row-major, with each row padded by zeros to whole cache lines
};

}  // namespace structsparse
