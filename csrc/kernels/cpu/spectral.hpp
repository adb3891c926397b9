#pragma once

// Functions of the singular values of a matrix with few columns, such as features x tasks.

#include <functional>

#include "geometry/tasks.hpp"

namespace structsparse {

using SpectralFunction = std::function<double(double)>;

/// The singular values and right singular vectors. Values below `floor` may be wrong, but stay below it.
Spectrum singular_spectrum(const MatrixView<double>& m, double floor);

/// V diag(f(values)) V'
Vector spectral_matrix(const Spectrum& spectrum, const SpectralFunction& f);

/// out = argmin curvature/2 |W|^2 - M.W + threshold |W|_*, contiguous and in the order of M. M may have any shape.
/// The arithmetic is in double. Returns the sum of the squares of M.
template <class T>
double shrink_singular_values(const MatrixView<T>& m, double threshold, double curvature, T* out);

/// out = f(L) W for the tasks' Laplacian, which mixes each feature's weights.
void mix_tasks(const Tasks& tasks, const SpectralFunction& f, std::span<const double> w, double* out);

}  // namespace structsparse
