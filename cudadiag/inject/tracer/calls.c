// What happens around every wrapped call.
#include "tracer.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NOTES_PER_SITE = 8, MAP_SNAPSHOTS = 4, ORIGIN_WORDS = sizeof(struct origin) / 8 };
enum { FIRST_LAUNCH_LINES = 32, MAP_INTERVAL_NS = 200000000 };

static __thread unsigned depth;
static __thread uint32_t thread_id;

static void forget_thread(void) { thread_id = 0; }
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_thread);
}

static word launched_kernel(const struct call *call) {
  if (call->hook->observe == observe_launch) return call->arguments[0];
  return call->hook->observe == observe_launch_ex ? call->arguments[1] : 0;
}

static void locate(struct call *call) {
  struct origin *origin = &call->origin;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  if (!thread_id) thread_id = syscall(SYS_gettid);
  origin->time = now.tv_sec * 1000000000ull + now.tv_nsec;
  origin->api = call->hook - hooks;
  origin->thread = thread_id;
  origin->python_stack = python_stack();
  word kernel = launched_kernel(call);
  origin->native_stack = native_stack(mix(mix(origin->api, origin->python_stack), kernel));
  lock_trace();
  origin->sequence = next_sequence();
  origin->test = current_test();
  // A core dump or a hang ends the process inside the call, so the call is noted first.
  *call_in_flight(thread_id) = *origin;
  unlock_trace();
}

// How often this line has had this result before.
static word count_repeat(const struct call *call, int result) {
  const struct origin *origin = &call->origin;
  word site = mix(mix(mix(CALL, origin->native_stack), origin->python_stack), result);
  lock_trace();
  word repeats = (*table_entry(site))++;
  unlock_trace();
  return repeats;
}

// A core dump ends the process with no failed call, so the map must be fresh before any launch
// faults. Reading it is slow: after the first few lines that launch, it is rationed by time.
static void refresh_maps(const struct call *call) {
  static word lines, last_time;
  if (count_repeat(call, -1)) return;
  if (__atomic_fetch_add(&lines, 1, __ATOMIC_RELAXED) >= FIRST_LAUNCH_LINES &&
      call->origin.time - __atomic_load_n(&last_time, __ATOMIC_RELAXED) < MAP_INTERVAL_NS)
    return;
  __atomic_store_n(&last_time, call->origin.time, __ATOMIC_RELAXED);
  snapshot_maps(false);
}

// These are polled, or made in hundreds at start-up; they are located only if they fail.
static bool is_frequent(const struct hook *hook) {
  return hook->observe == observe_plain || hook->observe == observe_proc_address;
}

static void prepare(const struct call *call) {
  word kernel = launched_kernel(call);
  if (kernel) prepare_kernel(kernel);
  bool launches = kernel || call->hook->observe == observe_graph_launch;
  if (launches) refresh_maps(call);
  if (call->hook->observe == observe_begin_capture) count_captures(1);
  if (!awaits_late_faults()) return;
  if (launches) note_launching_context();
  else before_possible_ending(call);
}

void begin_call(struct call *call) {
  // Calls made inside a call are the sanitizer's, or a user's wrapper passing the same call on.
  if (depth++ || call->hook->observe == observe_proc_address) return;
  int saved_errno = errno;
  call->traced = open_trace();
  if (call->traced && !is_frequent(call->hook)) locate(call);
  if (call->traced) prepare(call);
  errno = saved_errno;
}

static void note_driver_log(word sequence) {
  static char log[25600];  // the most that the driver keeps
  static bool busy;
  if (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return;
  size_t size = sizeof log;
  if (!ASK_DRIVER(cuLogsDumpToMemory, (void *, char *, size_t *, unsigned), NULL, log, &size, 0)) {
    size = strnlen(log, LEAST(size, sizeof log));
    size_t kept = LEAST(size, 2048);
    lock_trace();
    write_note(DRIVER_LOG, &sequence, 1, log + size - kept, kept);
    unlock_trace();
  }
  __atomic_store_n(&busy, false, __ATOMIC_RELEASE);
}

static void note_first_failure(const struct call *call) {
  static unsigned snapshots;
  if (__atomic_fetch_add(&snapshots, 1, __ATOMIC_RELAXED) < MAP_SNAPSHOTS) snapshot_maps(true);
  if (cuda_is_initialized()) note_driver_log(call->origin.sequence);
}

static void record(const struct call *call, bool for_good) {
  word words[ORIGIN_WORDS + COUNT(call->details)];
  size_t count = ORIGIN_WORDS + call->detail_count;
  memcpy(words, &call->origin, sizeof call->origin);
  memcpy(words + ORIGIN_WORDS, call->details, call->detail_count * sizeof(word));
  lock_trace();
  if (!for_good || !write_note(CALL, words, count, call->bytes, call->byte_count))
    write_history(CALL, words, count, call->bytes, call->byte_count);
  unlock_trace();
}

static void observe(struct call *call) {
  unsigned char scratch[MAX_ARGUMENT_BYTES];
  // Teardown at exit and "not ready yet" are answers, not failures.
  bool failed = call->result && call->result != RESULT_DEINITIALIZED &&
                call->result != RESULT_NOT_READY;
  if (failed && !call->origin.sequence) locate(call);
  call->origin.result = call->result;
  word repeats = failed ? count_repeat(call, call->result) : 0;
  // Before the observer, whose own questions to the driver would bury the driver's message.
  if (failed && !repeats) note_first_failure(call);
  call->scratch = scratch;
  call->hook->observe(call);
  if (call->notable && !failed) repeats = count_repeat(call, call->result);
  if (failed || (call->keep && !call->result))
    record(call, (failed || call->notable) && repeats < NOTES_PER_SITE);
  call->scratch = NULL;
  call->bytes = NULL;
  if (!call->origin.sequence) return;
  lock_trace();
  struct origin *slot = call_in_flight(call->origin.thread);
  if (slot->sequence == call->origin.sequence) slot->sequence = 0;
  unlock_trace();
}

void end_call(struct call *call) {
  int saved_errno = errno;
  if (call->traced) observe(call);
  else if (depth == 1 && call->hook->observe == observe_proc_address) call->hook->observe(call);
  --depth;
  errno = saved_errno;
}
