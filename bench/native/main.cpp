#include <benchmark/benchmark.h>

#include "base/blas.hpp"

// SciPy's OpenBLAS puts a prefix on every symbol.
#ifndef BLAS_SYMBOL_PREFIX
#define BLAS_SYMBOL_PREFIX
#endif
#define JOIN(a, b) a##b
#define PREFIXED(prefix, name) JOIN(prefix, name)
#define SYMBOL(name) PREFIXED(BLAS_SYMBOL_PREFIX, name)

#define BOTH(APPLY, name) APPLY(s##name) APPLY(d##name)
#define EACH_PRODUCT(APPLY) BOTH(APPLY, syrk) BOTH(APPLY, symv) BOTH(APPLY, trsv) BOTH(APPLY, trsm)
#define EACH_ROUTINE(APPLY) \
  EACH_PRODUCT(APPLY) BOTH(APPLY, potrf) BOTH(APPLY, gemm) APPLY(dpstrf) APPLY(dgeqrf) APPLY(dsyevd) APPLY(dgesdd)
#define DECLARE(name) std::remove_pointer_t<decltype(StructsparseBlas::name)> SYMBOL(name##_);
#define ADDRESS(name) SYMBOL(name##_),

extern "C" {
EACH_ROUTINE(DECLARE)
void SYMBOL(openblas_set_num_threads)(int);
char* SYMBOL(openblas_get_config)();
}

int main(int argc, char** argv) {
  structsparse::blas = {EACH_ROUTINE(ADDRESS)};
  SYMBOL(openblas_set_num_threads)(1);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("blas", SYMBOL(openblas_get_config)());
  benchmark::AddCustomContext("isa", "0 plain, 1 AVX2, 2 AVX-512");
  benchmark::RunSpecifiedBenchmarks();
}
