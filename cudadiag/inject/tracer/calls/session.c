// Opens a process's trace at its first call, and a forked child's own.
#include "calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_UNTRACED = 64 };  // as in recording/traces.py

static int32_t *untraced;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static enum { UNOPENED, OPEN, UNAVAILABLE } state;
static char folder[PATH_MAX - 32];
static bool inherited_tables, forked_after_init;

const char *trace_folder(void) { return folder; }

// A process that cannot make its trace, for want of a descriptor or after a change of user, can
// make no other file either. So the list of such processes is mapped beforehand.
static void map_untraced_list(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/untraced", folder);
  int saved_errno = errno, file = open(path, O_RDWR | O_CLOEXEC);
  if (file >= 0) {
    void *mapping =
        mmap(NULL, MAX_UNTRACED * sizeof *untraced, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping != MAP_FAILED) untraced = mapping;
    close(file);
  }
  errno = saved_errno;
}

static void report_untraced(void) {
  for (int i = 0; untraced && i < MAX_UNTRACED; ++i)
    if (__sync_bool_compare_and_swap(&untraced[i], 0, getpid())) return;
}

static bool start_trace(void) {
  if (!folder[0]) return false;
  if (!map_trace(folder)) {
    report_untraced();
    return false;
  }
  if (inherited_tables) {
    reset_table();
    reset_native_stacks();
    reset_buffers();
    reset_streams();
    reset_graphs();
    reset_captures();
    reset_kernels();
  }
  describe_process(forked_after_init);
  return true;
}

static void lock_opening(void) {
  defer_signals();
  pthread_mutex_lock(&opening);
}

static void unlock_opening(void) {
  pthread_mutex_unlock(&opening);
  allow_signals();
}

static void before_fork(void) {
  lock_opening();
  lock_trace();
}

static void after_fork(void) {
  unlock_trace();
  unlock_opening();
}

static void in_forked_child(void) {
  if (state == OPEN) {
    inherited_tables = true;
    forked_after_init = cuda_is_initialized();
    abandon_trace();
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
  if (folder[0]) map_untraced_list();
  pthread_atfork(before_fork, after_fork, in_forked_child);
}

bool is_trace_open(void) { return __atomic_load_n(&state, __ATOMIC_ACQUIRE) == OPEN; }

bool open_trace(void) {
  if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) == UNOPENED) {
    prepare();
    find_python();  // takes the loader's lock, so it comes before ours
    lock_opening();
    if (state == UNOPENED)
      __atomic_store_n(&state, start_trace() ? OPEN : UNAVAILABLE, __ATOMIC_RELEASE);
    unlock_opening();
  }
  return is_trace_open();
}

__attribute__((destructor)) static void finish(void) {
  if (!is_trace_open()) return;
  snapshot_maps(true);
  lock_trace();
  mark_exited();
  unlock_trace();
}
