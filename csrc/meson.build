compiler = meson.get_compiler('cpp')
# Without these two, square roots and comparisons keep loops from vectorising. Neither changes a result.
add_project_arguments(
  compiler.get_supported_arguments('-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast', '-Wno-psabi'),
  language: 'cpp',
)

threading = [dependency('openmp'), dependency('threads')]
core = declare_dependency(
  include_directories: '.',
  dependencies: threading,
  link_with: static_library(
    'structsparse',
    'base/blas.cpp',
    'base/simd.cpp',
    'base/threads.cpp',
    'geometry/differences.cpp',
    'geometry/forest.cpp',
    'geometry/incidence.cpp',
    'geometry/lattice.cpp',
    'kernels/cpu/design.cpp',
    'kernels/cpu/lattice_kernels.cpp',
    'kernels/cpu/products.cpp',
    'kernels/cpu/sketch.cpp',
    'kernels/cpu/slim.cpp',
    'kernels/cpu/spectral.cpp',
    'kernels/cpu/thresholding.cpp',
    'losses/columns.cpp',
    'losses/loss.cpp',
    'losses/loss_prox.cpp',
    'penalties/tasks.cpp',
    'solvers/newton/descent.cpp',
    'solvers/newton/dual_newton.cpp',
    'solvers/newton/estimate.cpp',
    'solvers/newton/extrapolate.cpp',
    'solvers/newton/panel.cpp',
    'solvers/newton/quadratic_model.cpp',
    'solvers/newton/row_space.cpp',
    'solvers/newton/sparse_path.cpp',
    'solvers/newton/working_set.cpp',
    'solvers/prox.cpp',
    'solvers/screening.cpp',
    'solvers/solve.cpp',
    'solvers/svm/dual.cpp',
    'solvers/svm/face.cpp',
    'solvers/tour.cpp',
    dependencies: threading,
    gnu_symbol_visibility: 'hidden',
  ),
)

python.extension_module(
  '_core',
  'python/module.cpp',
  'python/prox.cpp',
  'python/svm.cpp',
  dependencies: [core, dependency('pybind11')],
  install: true,
  subdir: 'structsparse',
)
python.extension_module('_blas', 'python/_blas.pyx', install: true, subdir: 'structsparse')

if get_option('benchmarks')
  sources = []
  foreach name : ['harness', 'losses', 'main', 'products', 'prox', 'solvers']
    sources += meson.project_source_root() / 'bench' / 'native' / name + '.cpp'
  endforeach
  needs = [core, dependency('benchmark'), dependency('scipy-openblas', 'openblas')]
  # Unbound, two threads that spin at a barrier can share one core for the whole of a short benchmark.
  program = executable('benchmarks', sources, dependencies: needs)
  benchmark('core', program, env: {'OMP_PROC_BIND': 'spread'}, timeout: 0, verbose: true)
endif
