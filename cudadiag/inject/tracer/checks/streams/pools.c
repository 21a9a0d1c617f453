// Libraries that manage memory of their own. A pool asks whether an event is done, so as to reuse
// memory. The program never hears the answer, so a quick GPU must not make its work look ordered.
#include "streams.h"

enum waiter waiter_of(const struct call *call) {
  const struct wait_call *wait = &call->wait;
  bool queries_one_event = wait->is_query && wait->scope == WAIT_EVENTS && !wait->events[1];
  if (!queries_one_event) return PROGRAM;
  uint32_t stack = find_call_site(call).native_stack;
  enum library caller = calling_library(stack);
  if (caller == CUBLAS) return WORKSPACE_POOL;
  if (is_in_operator()) return caller == PYTORCH ? PINNED_POOL : PROGRAM;
  return has_python_frames() && was_called_from(stack, CUPY_PINNED_POOL) ? PINNED_POOL : PROGRAM;
}

// cuBLAS's workspaces, and any library's variables.
bool is_librarys_own(const struct call *allocation) {
  enum memory_kind kind = allocation->memory.kind;
  if (kind != MEMORY_DEVICE && kind != MEMORY_SYMBOL) return false;
  enum library caller = calling_library(allocation->origin.native_stack);
  return kind == MEMORY_SYMBOL ? caller != OTHER_FILE : caller == CUBLAS;
}
