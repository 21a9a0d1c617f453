// The trace is one shared mapping of fixed size, so it survives a crash or closed descriptors.
#include "tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
  LAYOUT_VERSION = 1,
  THREAD_SLOTS = 64,
  NOTE_BYTES = 8 << 20,
  BLOCK_BYTES = (64 << 10) - 8,
  BLOCKS = 96,
  FIRST_BLOCKS_KEPT = 16,
};

struct record_header {
  uint32_t byte_count;
  uint16_t kind, word_count;
};

// read/trace/records.py mirrors this layout.
struct trace {
  char magic[8];
  word version, note_bytes, allocation_count, sequence, lost, overwritten_blocks, exited;
  word unanswered_contexts;
  struct origin in_flight[THREAD_SLOTS];
  unsigned char notes[NOTE_BYTES];
  struct block {
    word used;
    unsigned char records[BLOCK_BYTES];
  } history[BLOCKS];
  char latest_maps[MAPS_BYTES];
  struct allocation allocations[ALLOCATION_SLOTS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static enum { UNOPENED, OPEN, UNAVAILABLE } state;
static struct trace *trace;
static char folder[PATH_MAX - 32];
static unsigned current_block;
static uint32_t last_id;
static bool inherited_tables, forked_after_init;

void lock_trace(void) { pthread_mutex_lock(&lock); }
void unlock_trace(void) { pthread_mutex_unlock(&lock); }
word next_sequence(void) { return ++trace->sequence; }
uint32_t next_id(void) { return ++last_id; }
void count_lost(void) { ++trace->lost; }
void count_unanswered(int contexts) { trace->unanswered_contexts += contexts; }
struct origin *call_in_flight(uint32_t thread) { return &trace->in_flight[thread % THREAD_SLOTS]; }

struct allocation *allocation_slot(uint32_t index) {
  if (index >= trace->allocation_count) trace->allocation_count = index + 1;
  return &trace->allocations[index];
}

static bool append(unsigned char *region, size_t capacity, word *used, enum record_kind kind,
                   const word *words, size_t word_count, const void *bytes, size_t byte_count) {
  struct record_header header = {byte_count, kind, word_count};
  size_t size = sizeof header + word_count * sizeof(word) + (byte_count + 7) / 8 * 8;
  if (*used + size > capacity) return false;
  unsigned char *at = mempcpy(region + *used, &header, sizeof header);
  if (word_count) at = mempcpy(at, words, word_count * sizeof(word));
  if (byte_count) memcpy(at, bytes, byte_count);
  // Published last, so a killed process leaves no half record.
  __atomic_store_n(used, *used + size, __ATOMIC_RELEASE);
  return true;
}

bool write_note(enum record_kind kind, const word *words, size_t word_count, const void *bytes,
                size_t byte_count) {
  bool written = append(trace->notes, NOTE_BYTES, &trace->note_bytes, kind, words, word_count,
                        bytes, byte_count);
  if (!written) count_lost();
  return written;
}

// The history keeps a run's first calls for good, and after them a ring of the latest.
void write_history(enum record_kind kind, const word *words, size_t word_count, const void *bytes,
                   size_t byte_count) {
  struct block *block = &trace->history[current_block];
  if (append(block->records, BLOCK_BYTES, &block->used, kind, words, word_count, bytes, byte_count))
    return;
  current_block = current_block + 1 < BLOCKS ? current_block + 1 : FIRST_BLOCKS_KEPT;
  block = &trace->history[current_block];
  if (block->used) ++trace->overwritten_blocks;
  block->used = 0;
  append(block->records, BLOCK_BYTES, &block->used, kind, words, word_count, bytes, byte_count);
}

void write_latest_maps(const char *maps, size_t size) {
  memcpy(trace->latest_maps, maps, size + 1);
}

static struct trace *map_new_file(void) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%d-XXXXXX.trace", folder, getpid());
  int file = mkostemps(path, strlen(".trace"), O_CLOEXEC);
  if (file < 0) return NULL;
  // Past the size limit we would get SIGXFSZ, and without reserved space SIGBUS on a full disk.
  // The empty file that stays behind tells cudadiag that this process went untraced.
  struct rlimit limit;
  void *mapping = MAP_FAILED;
  if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur >= sizeof *trace) {
    if (!posix_fallocate(file, 0, sizeof *trace))
      mapping = mmap(NULL, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapping == MAP_FAILED && ftruncate(file, 0)) unlink(path);
  }
  close(file);
  return mapping == MAP_FAILED ? NULL : mapping;
}

static bool start_trace(void) {
  if (!folder[0] || !(trace = map_new_file())) return false;
  if (inherited_tables) {
    reset_table();
    reset_native_stacks();
    reset_allocations();
    reset_kernels();
  }
  current_block = 0;
  trace->version = LAYOUT_VERSION;
  memcpy(trace->magic, "CUDADIAG", sizeof trace->magic);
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
    munmap(trace, sizeof *trace);
    trace = NULL;
  }
  state = UNOPENED;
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
  trace->exited = true;
}
