// The guard's lock, its counts, and what it knows of each context.
#include "guard.h"

#include <pthread.h>
#include <time.h>

enum { MAX_ARENAS = 64, FIRST_WITH_32_BYTE_LOADS = 10, SECOND = 1000000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct arena arenas[MAX_ARENAS];
static unsigned arena_count;
static struct guard_counts unwritten;
struct guard_counts *counts = &unwritten;

void lock_guard(void) {
  defer_signals();
  pthread_mutex_lock(&lock);
}

void unlock_guard(void) {
  pthread_mutex_unlock(&lock);
  allow_signals();
}

bool try_lock_guard(word patience) {
  word deadline = time_now() + patience;
  defer_signals();
  if (!pthread_mutex_timedlock(&lock, &(struct timespec){deadline / SECOND, deadline % SECOND}))
    return true;
  allow_signals();
  return false;
}

// It lies in the trace itself, since a core dump ends the process without notice.
void open_counts(bool at_front) {
  if (counts != &unwritten) return;
  unwritten.at_front = at_front;
  lock_trace();
  void *written = write_counters(RECORD_GUARD_COUNTS, &unwritten, sizeof unwritten);
  unlock_trace();
  if (written) counts = written;
}

// The first call from each stack that gets no guard is kept, so that a gap can name its line.
static struct guard_site *counts_of_site(const struct origin *origin, bool is_guarded) {
  lock_trace();
  word *entry = table_entry(site_key(RECORD_GUARD_SITE, origin));
  if (!*entry) {
    struct guard_site first = {origin->native_stack, origin->python_stack, origin->sequence, 0};
    *entry = (word)write_counters(RECORD_GUARD_SITE, &first, sizeof first);
    if (!is_guarded) note_bare_call(origin);
  }
  struct guard_site *site = (struct guard_site *)*entry;
  unlock_trace();
  return site;
}

void count_allocation(const struct call *call, enum protection protection) {
  bool is_guarded = protection != UNGUARDED;
  ++counts->allocations;
  counts->guarded += protection == GUARDED;
  struct site_memo *memo = call->site.memo;
  struct guard_site *site = memo ? memo->counters : NULL;
  if (!site) site = counts_of_site(&call->origin, is_guarded);
  if (memo) memo->counters = site;
  if (site) site->guarded += is_guarded;
}

// The call would have worked without the guard, so the report must not blame the program.
void note_placement_failure(struct call *call) {
  if (!call->origin.sequence) locate(call);
  if (counts->misplaced) return;
  counts->misplaced = call->origin.sequence;
  counts->misplaced_api = call->origin.api;
}

static void describe(struct arena *arena, void *context) {
  int device = device_of_context(context);
  *arena = (struct arena){.context = context, .device = device};
  if (device < 0 || device >= MAX_DEVICES || !device_attribute(device, DEVICE_HAS_VIRTUAL_MEMORY))
    return;
  arena->properties = (struct page_properties){
      .kind = PAGES_PINNED,
      .handle_types =
          device_attribute(device, DEVICE_SHARES_BY_DESCRIPTOR) ? SHARED_BY_DESCRIPTOR : 0,
      .location = {ON_DEVICE, device},
      .has_rdma = device_attribute(device, DEVICE_HAS_RDMA) != 0};
  // No instruction needs more than this, and whatever is added is a gap that traps nothing.
  bool has_wide_loads = device_attribute(device, DEVICE_MAJOR) >= FIRST_WITH_32_BYTE_LOADS;
  arena->least_alignment = has_wide_loads ? 32 : 16;
  arena->texture_alignment =
      MOST(device_attribute(device, DEVICE_TEXTURE_ALIGNMENT), PROMISED_ALIGNMENT);
  ASK_DRIVER(cuDeviceTotalMem_v2, (word *, int), &arena->capacity, device);
  ASK_DRIVER(cuMemGetAllocationGranularity, (word *, void *, int), &arena->page, &arena->properties,
             0);
}

struct arena *current_arena(void) { return arena_for(current_context()); }

struct arena *arena_for(void *context) {
  struct arena *vacant = NULL;
  if (!context) return NULL;
  for (struct arena *arena = arenas; arena < arenas + arena_count; ++arena) {
    if (arena->context == context) return arena;
    if (!arena->context) vacant = arena;
  }
  if (!vacant && arena_count < MAX_ARENAS) vacant = &arenas[arena_count++];
  if (!vacant) return NULL;
  describe(vacant, context);
  if (vacant->device < 0) vacant->context = NULL;  // it was reset, and is not in use again yet
  return vacant->context ? vacant : NULL;
}

struct arena *next_arena(struct arena *previous) {
  struct arena *arena = previous ? previous + 1 : arenas;
  while (arena < arenas + arena_count && !arena->context) ++arena;
  return arena < arenas + arena_count ? arena : NULL;
}

// The parent's contexts are of no use to a child, and its counts are in the parent's trace.
static void in_forked_child(void) {
  pthread_mutex_init(&lock, NULL);
  arena_count = 0;
  unwritten = (struct guard_counts){0};
  counts = &unwritten;
}

__attribute__((constructor)) static void prepare(void) {
  pthread_atfork(NULL, NULL, in_forked_child);
}
