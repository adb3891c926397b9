#pragma once

#include <pybind11/numpy.h>

#include <span>

#include "base/types.hpp"

namespace structsparse::python {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> vector_of(const Array<T>& array) {
  return std::vector<T>(array.data(), array.data() + array.size());
}

/// Hands a vector's memory to NumPy.
template <class T>
Array<T> array_of(std::vector<T> values) {
  auto* owned = new std::vector<T>(std::move(values));
  return Array<T>(std::ssize(*owned), owned->data(),
                  py::capsule(owned, [](void* vector) { delete static_cast<std::vector<T>*>(vector); }));
}

/// Calls body(MatrixView) on a float32 or float64 array, without a copy.
template <class Body>
auto with_matrix(const py::array& x, Body&& body) {
  require(x.ndim() == 2 && x.size() > 0, "X must be a matrix with rows and columns");
  const bool column_major = x.shape(1) > 1 && x.strides(1) != x.itemsize();
  const int inner = column_major ? 0 : 1;
  require(x.shape(inner) == 1 || x.strides(inner) == x.itemsize(), "X must be contiguous along one axis");
  const auto view = [&]<class T>(T) {
    return MatrixView<T>{static_cast<const T*>(x.data()), x.shape(0), x.shape(1), x.strides(1 - inner) / x.itemsize(),
                         column_major};
  };
  if (py::isinstance<py::array_t<float>>(x)) return body(view(float{}));
  require(py::isinstance<py::array_t<double>>(x), "X must be float32 or float64");
  return body(view(double{}));
}

}  // namespace structsparse::python
