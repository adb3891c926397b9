#include "base/threads.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace structsparse {

void make_threads_fork_safe() {
#ifndef _WIN32
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
}

}  // namespace structsparse
