#pragma once

#include <pybind11/pybind11.h>

namespace structsparse::python {

void bind_svm(pybind11::module_& m);

}  // namespace structsparse::python
