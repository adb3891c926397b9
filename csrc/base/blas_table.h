#pragma once

/// The BLAS and LAPACK routines that the core calls, with SciPy's signatures.
typedef struct {
  void (*ssyrk)(char*, char*, int*, int*, float*, float*, int*, float*, float*, int*);
  void (*dsyrk)(char*, char*, int*, int*, double*, double*, int*, double*, double*, int*);
  void (*ssymv)(char*, int*, float*, float*, int*, float*, int*, float*, float*, int*);
  void (*dsymv)(char*, int*, double*, double*, int*, double*, int*, double*, double*, int*);
  void (*strsv)(char*, char*, char*, int*, float*, int*, float*, int*);
  void (*dtrsv)(char*, char*, char*, int*, double*, int*, double*, int*);
  void (*strsm)(char*, char*, char*, char*, int*, int*, float*, float*, int*, float*, int*);
  void (*dtrsm)(char*, char*, char*, char*, int*, int*, double*, double*, int*, double*, int*);
  void (*spotrf)(char*, int*, float*, int*, int*);
  void (*dpotrf)(char*, int*, double*, int*, int*);
  void (*sgemm)(char*, char*, int*, int*, int*, float*, float*, int*, float*, int*, float*, float*, int*);
  void (*dgemm)(char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*);
  void (*dpstrf)(char*, int*, double*, int*, int*, int*, double*, double*, int*);
  void (*dgeqrf)(int*, int*, double*, int*, double*, double*, int*, int*);
  void (*dsyevd)(char*, char*, int*, double*, int*, double*, double*, int*, int*, int*, int*);
  void (*dgesdd)(char*, int*, int*, double*, int*, double*, double*, int*, double*, int*, double*, int*, int*, int*);
} StructsparseBlas;
