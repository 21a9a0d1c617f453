// Opens a process's trace at its first call, and a forked child's own.
#include "hooks.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static enum { UNOPENED, OPEN, UNAVAILABLE } state;
static char folder[PATH_MAX - 32];
static bool inherited_tables, forked_after_init;

const char *trace_folder(void) { return folder; }

static bool start_trace(void) {
  if (!folder[0] || !map_trace(folder)) return false;
  if (inherited_tables) {
    reset_table();
    reset_native_stacks();
    reset_allocations();
    reset_kernels();
  }
  describe_process(forked_after_init);
  return true;
}

static void before_fork(void) {
  pthread_mutex_lock(&opening);
  lock_trace();
}

static void after_fork(void) {
  unlock_trace();
  pthread_mutex_unlock(&opening);
}

static void in_forked_child(void) {
  if (state == OPEN) {
    inherited_tables = true;
    forked_after_init = cuda_is_initialized();
    unmap_trace();
  }
  state = UNOPENED;
  forget_thread();
  after_fork();
}

// Reads the variable before the program can change its environment. Another library's
// constructor may call CUDA before ours has run, so open_trace calls this too.
__attribute__((constructor)) static void prepare(void) {
  static bool prepared;
  if (__atomic_exchange_n(&prepared, true, __ATOMIC_RELAXED)) return;
  const char *given = getenv("CUDADIAG_TRACE_DIR");
  if (given && strlen(given) < sizeof folder) strcpy(folder, given);
  pthread_atfork(before_fork, after_fork, in_forked_child);
}

bool open_trace(void) {
  if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) == UNOPENED) {
    prepare();
    find_python();  // takes the loader's lock, so it comes before ours
    pthread_mutex_lock(&opening);
    if (state == UNOPENED)
      __atomic_store_n(&state, start_trace() ? OPEN : UNAVAILABLE, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&opening);
  }
  return __atomic_load_n(&state, __ATOMIC_ACQUIRE) == OPEN;
}

__attribute__((destructor)) static void finish(void) {
  if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != OPEN) return;
  snapshot_maps(true);
  lock_trace();
  mark_exited();
  unlock_trace();
}
