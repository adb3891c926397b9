# cython: language_level=3
"""SciPy's BLAS and LAPACK, as the table of function pointers that the core calls."""

from cpython.pycapsule cimport PyCapsule_New
from scipy.linalg cimport cython_blas, cython_lapack

cdef extern from "base/blas_table.h":
    ctypedef struct StructsparseBlas:
        void (*ssyrk)(char*, char*, int*, int*, float*, float*, int*, float*, float*, int*) noexcept nogil
        void (*dsyrk)(char*, char*, int*, int*, double*, double*, int*, double*, double*, int*) noexcept nogil
        void (*ssymv)(char*, int*, float*, float*, int*, float*, int*, float*, float*, int*) noexcept nogil
        void (*dsymv)(char*, int*, double*, double*, int*, double*, int*, double*, double*, int*) noexcept nogil
        void (*strsv)(char*, char*, char*, int*, float*, int*, float*, int*) noexcept nogil
        void (*dtrsv)(char*, char*, char*, int*, double*, int*, double*, int*) noexcept nogil
        void (*strsm)(char*, char*, char*, char*, int*, int*, float*, float*, int*, float*, int*) noexcept nogil
        void (*dtrsm)(char*, char*, char*, char*, int*, int*, double*, double*, int*, double*, int*) noexcept nogil
        void (*spotrf)(char*, int*, float*, int*, int*) noexcept nogil
        void (*dpotrf)(char*, int*, double*, int*, int*) noexcept nogil
        void (*sgemm)(char*, char*, int*, int*, int*, float*, float*, int*, float*, int*, float*, float*, int*) noexcept nogil
        void (*dgemm)(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*) noexcept nogil
        void (*dpstrf)(char*, int*, double*, int*, int*, int*, double*, double*, int*) noexcept nogil
        void (*dgeqrf)(int*, int*, double*, int*, double*, double*, int*, int*) noexcept nogil
        void (*dsyevd)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*, int*) noexcept nogil
        void (*dgesdd)(char*, int*, int*, double*, int*, double*, double*, int*, double*, int*, double*, int*, int*, int*) noexcept nogil

cdef StructsparseBlas routines
routines.ssyrk = cython_blas.ssyrk
routines.dsyrk = cython_blas.dsyrk
routines.ssymv = cython_blas.ssymv
routines.dsymv = cython_blas.dsymv
routines.strsv = cython_blas.strsv
routines.dtrsv = cython_blas.dtrsv
routines.strsm = cython_blas.strsm
routines.dtrsm = cython_blas.dtrsm
routines.spotrf = cython_lapack.spotrf
routines.dpotrf = cython_lapack.dpotrf
routines.sgemm = cython_blas.sgemm
routines.dgemm = cython_blas.dgemm
routines.dpstrf = cython_lapack.dpstrf
routines.dgeqrf = cython_lapack.dgeqrf
routines.dsyevd = cython_lapack.dsyevd
routines.dgesdd = cython_lapack.dgesdd

table = PyCapsule_New(&routines, NULL, NULL)
