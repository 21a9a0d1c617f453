// For `--tool streamcheck`: the pools that ask whether an event is done, so as to reuse memory.
// The program never hears the answer, and must not pass as ordered because the GPU was quick.
#include "stream_hooks.h"

#include <string.h>

static bool is_from_blas(uint32_t stack) { return strstr(calling_file(stack), "/libcublas"); }

enum asker asker_of(const struct call *call) {
  if (call->hook->role != &role_query || stream_of(call)) return PROGRAM;
  uint32_t stack = native_stack(call->hook->id, false);
  if (is_from_blas(stack)) return WORKSPACE_POOL;
  bool is_pinned_pool = is_in_operator() ? strstr(calling_file(stack), "/libtorch_cuda") != NULL
                                         : has_python_frames() &&
                                               was_called_from(stack, "/cupy/cuda/pinned_memory");
  return is_pinned_pool ? PINNED_POOL : PROGRAM;
}

bool allocates_workspace(const struct call *call) {
  return call->hook->role == &role_allocate && is_from_blas(call->origin.native_stack);
}
