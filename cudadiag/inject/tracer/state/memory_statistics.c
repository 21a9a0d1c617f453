// Memory statistics. A counter has the memory that one library holds. With its pool off, a
// framework keeps no statistics, so the Python hook gives the program these. With its pool on, the
// hook waits here for the pool to grow.
#include "state.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct reading {
  word current, peak, allocated, freed;
};

// Needs the lock. Counter 0 is none.
static struct counter {
  enum library library;
  bool is_running;
  struct {
    struct reading bytes, buffers;
  } devices[MAX_DEVICES];
  word limits[MAX_DEVICES];  // in bytes; 0 for none
} counters[COUNTERS];
static bool any_started, any_limited;
static int allocations;
static bool is_awaited;

EXPORT int cudadiag_count_allocations(void) {
  return __atomic_load_n(&allocations, __ATOMIC_SEQ_CST);
}

// Returns true once the count is another than `seen`, or false after `seconds` unless that is 0.
EXPORT int cudadiag_await_allocation(int seen, int seconds) {
  const struct timespec *patience = seconds ? &(struct timespec){.tv_sec = seconds} : NULL;
  __atomic_store_n(&is_awaited, true, __ATOMIC_SEQ_CST);
  while (cudadiag_count_allocations() == seen)
    if (syscall(SYS_futex, &allocations, FUTEX_WAIT_PRIVATE, seen, patience) && errno == ETIMEDOUT)
      break;
  __atomic_store_n(&is_awaited, false, __ATOMIC_SEQ_CST);
  return cudadiag_count_allocations() != seen;
}

// Returns the counter's number, or 0. One that is stopped still counts its buffers' frees.
EXPORT int cudadiag_run_counter(const char *file, int is_running) {
  enum library library = library_at(file);
  if (library == OTHER_FILE) return 0;
  lock_trace();
  int number = 1;
  while (number < COUNTERS && counters[number].library && counters[number].library != library)
    ++number;
  if (number < COUNTERS) {
    if (!counters[number].library) counters[number].library = library;
    __atomic_store_n(&counters[number].is_running, is_running != 0, __ATOMIC_RELEASE);
    __atomic_store_n(&any_started, true, __ATOMIC_RELAXED);
  }
  unlock_trace();
  return number % COUNTERS;
}

// `into` takes the reading of the bytes, then that of the buffers.
EXPORT void cudadiag_read_counter(unsigned number, unsigned device, int reset_peak, word into[8]) {
  if (number >= COUNTERS || device >= MAX_DEVICES) return;
  lock_trace();
  __auto_type readings = &counters[number].devices[device];
  if (reset_peak) {
    readings->bytes.peak = readings->bytes.current;
    readings->buffers.peak = readings->buffers.current;
  }
  memcpy(into, readings, sizeof *readings);
  unlock_trace();
}

EXPORT void cudadiag_limit_counter(unsigned number, unsigned device, word bytes) {
  if (number >= COUNTERS || device >= MAX_DEVICES) return;
  lock_trace();
  counters[number].limits[device] = bytes;
  unlock_trace();
  STORE(any_limited, true);
}

void describe_limit(const struct call *call, struct request_details *request) {
  unsigned device = LOAD(any_limited) && call->memory.counter ? current_device() : NO_DEVICE;
  if (device >= MAX_DEVICES) return;
  lock_trace();
  const struct counter *counter = &counters[call->memory.counter];
  word limit = counter->limits[device], counted = counter->devices[device].bytes.current;
  unlock_trace();
  if (!limit || call->memory.size <= limit - LEAST(counted, limit)) return;
  request->limit = limit;
  request->counted = counted;
}

bool passes_limit(const struct call *call) {
  struct request_details request = {0};
  describe_limit(call, &request);
  return request.limit;
}

uint16_t counter_for(const struct call *call) {
  if (!__atomic_load_n(&any_started, __ATOMIC_RELAXED)) return 0;
  for (uint16_t number = 1; number < COUNTERS; ++number) {
    if (!__atomic_load_n(&counters[number].is_running, __ATOMIC_ACQUIRE)) continue;
    uint32_t stack = call->origin.native_stack;
    static __thread uint32_t last_stacks[COUNTERS];
    if (stack != last_stacks[number] && !was_called_from(stack, counters[number].library)) continue;
    last_stacks[number] = stack;
    return number;
  }
  return 0;
}

static void count(struct reading *reading, word amount, bool is_freed) {
  if (is_freed) reading->freed += amount;
  else reading->allocated += amount;
  reading->current = reading->allocated - reading->freed;
  if (reading->current > reading->peak) reading->peak = reading->current;
}

static void count_buffer(const struct buffer *buffer, bool is_freed) {
  if (!buffer->counter || buffer->counter >= COUNTERS || (unsigned)buffer->device >= MAX_DEVICES)
    return;
  __auto_type readings = &counters[buffer->counter].devices[buffer->device];
  count(&readings->bytes, ROUND_UP(size_of(buffer), 512), is_freed);  // as the pools round
  count(&readings->buffers, 1, is_freed);
}

void add_to_counter(const struct buffer *buffer) {
  count_buffer(buffer, false);
  if (buffer->kind == MEMORY_PINNED) return;
  __atomic_add_fetch(&allocations, 1, __ATOMIC_SEQ_CST);
  if (__atomic_load_n(&is_awaited, __ATOMIC_SEQ_CST))
    syscall(SYS_futex, &allocations, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void take_from_counter(const struct buffer *buffer) { count_buffer(buffer, true); }

// XLA compares its buffers' addresses before each launch of a graph.
bool updates_its_graphs(const struct buffer *buffer) {
  enum library owner = counters[buffer->counter].library;
  return owner == XLA || owner == TENSORFLOW;
}
