#include "kernels/cpu/regions.hpp"
#include "kernels/cpu/sweeper.hpp"
#include "solvers/solve_impl.hpp"

namespace structsparse {

template void solve(const Design<Cpu>&, const Geometry&, std::span<Problem>, const Settings&, bool, const Stop&);

}  // namespace structsparse
