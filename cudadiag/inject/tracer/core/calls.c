// Writes a call into the trace.
#include "records.h"

#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NOTES_PER_SITE = 8, MAP_SNAPSHOTS = 4, MAX_TEXT = 1024, LOG_BYTES_KEPT = 2048 };

struct whole_record {
  struct call_record start;
  word details[MAX_ARGUMENTS];
};

static __thread uint32_t thread_id;

uint32_t calling_thread(void) {
  if (!thread_id) thread_id = syscall(SYS_gettid);
  return thread_id;
}

void forget_thread(void) {
  thread_id = 0;
  forget_call_sites();
}

word time_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void set_details(struct call *call, const void *details, size_t size) {
  memcpy(call->details, details, size);
  call->detail_size = size;
}

void detail_arguments(struct call *call) {
  set_details(call, call->arguments, call->hook->arity * sizeof(word));
}

void keep_arguments(struct call *call) {
  detail_arguments(call);
  call->keep = true;
}

void keep_bytes(struct call *call, const void *bytes, size_t count) {
  call->bytes = bytes;
  call->byte_count = bytes ? count : 0;
}

void keep_text(struct call *call, const char *text) {
  if (text) keep_bytes(call, text, strnlen(text, MAX_TEXT));
}

// Needs the lock.
static void name_api(const struct hook *hook) {
  if (!is_new_key(mix(RECORD_API, hook->id))) return;
  struct api_record api = {.id = hook->id, .format = hook->role->format};
  write_note(RECORD_API, &api, sizeof api, hook->name, strlen(hook->name));
}

static void start_origin(struct origin *origin, const struct hook *hook) {
  origin->time = time_now();
  origin->api = hook->id;
  origin->thread = calling_thread();
}

// Needs the lock.
static void finish_origin(struct origin *origin) {
  origin->sequence = next_sequence();
  origin->test = current_test();
}

void locate(struct call *call) {
  struct origin *origin = &call->origin;
  start_origin(origin, call->hook);
  call->site = find_call_site(call);
  origin->native_stack = call->site.native_stack;
  origin->python_stack = call->site.python_stack;
  lock_trace();
  if (!call->site.is_repeat) name_api(call->hook);
  finish_origin(origin);
  // A core dump or a hang ends the process inside the call, so the call is noted first.
  call->in_flight = claim_in_flight(origin);
  unlock_trace();
}

void leave_call(struct call *call) {
  if (call->in_flight) STORE(call->in_flight->sequence, 0);
}

word count_repeat(const struct call *call, int result) {
  word key = mix(site_key(RECORD_CALL, &call->origin), result);
  lock_trace();
  word repeats = (*table_entry(key))++;
  unlock_trace();
  return repeats;
}

static void note_driver_log(word sequence) {
  static char log[25600];  // the most that the driver keeps
  static bool busy;
  if (__atomic_exchange_n(&busy, true, __ATOMIC_ACQUIRE)) return;
  size_t size = sizeof log;
  if (!ASK_DRIVER(cuLogsDumpToMemory, (void *, char *, size_t *, unsigned), NULL, log, &size, 0)) {
    size = strnlen(log, LEAST(size, sizeof log));
    size_t kept = LEAST(size, LOG_BYTES_KEPT);
    struct driver_log_record record = {.id = sequence};
    lock_trace();
    write_note(RECORD_DRIVER_LOG, &record, sizeof record, log + size - kept, kept);
    unlock_trace();
  }
  __atomic_store_n(&busy, false, __ATOMIC_RELEASE);
}

static bool has_seen_fault;

// The Python hook ends a test runner's worker if this says so, since that has lost its GPU.
EXPORT int cudadiag_retire_worker(void) {
  if (LOAD(has_seen_fault)) note_feature("replaced-worker");
  return LOAD(has_seen_fault);
}

static bool is_kernel_fault(int result) {
  return result == RESULT_ILLEGAL_ADDRESS || result == RESULT_ASSERT ||
         (result >= RESULT_HARDWARE_STACK_ERROR && result <= RESULT_LAUNCH_FAILED);
}

static void note_first_failure(const struct call *call) {
  static unsigned snapshots;
  if (is_kernel_fault(call->result)) STORE(has_seen_fault, true);
  if (__atomic_fetch_add(&snapshots, 1, __ATOMIC_RELAXED) < MAP_SNAPSHOTS) snapshot_maps(true);
  if (cuda_is_initialized()) note_driver_log(call->origin.sequence);
}

static void write_call(const struct call *call, struct whole_record *record, bool for_good) {
  record->start = (struct call_record){call->origin, call->subject};
  size_t size = sizeof record->start + call->detail_size;
  lock_trace();
  if (!for_good || !write_note(RECORD_CALL, record, size, call->bytes, call->byte_count))
    write_history(RECORD_CALL, record, size, call->bytes, call->byte_count);
  unlock_trace();
}

void note_call(const struct call_record *start, const void *details, size_t detail_size,
               const void *bytes, size_t byte_count) {
  struct whole_record record;
  record.start = *start;
  if (detail_size) memcpy(record.details, details, detail_size);
  write_note(RECORD_CALL, &record, sizeof *start + detail_size, bytes, byte_count);
}

void note_bare_call(const struct origin *origin) {
  note_call(&(struct call_record){.origin = *origin}, NULL, 0, NULL, 0);
}

void note_interruption(const struct hook *hook, const void *details, size_t size) {
  struct call_record record = {.origin.native_stack = interrupted_stack()};
  start_origin(&record.origin, hook);
  record.origin.python_stack = python_stack();
  lock_trace();
  name_api(hook);
  finish_origin(&record.origin);
  note_call(&record, details, size, NULL, 0);
  unlock_trace();
}

void record_call(struct call *call, void (*describe)(struct call *)) {
  _Alignas(word) unsigned char scratch[MAX_ARGUMENT_BYTES];
  struct whole_record record;
  bool is_library = call->kind == CALL_LIBRARY;
  // Teardown at exit and "not ready yet" are answers, not failures.
  bool is_answer = call->result == RESULT_DEINITIALIZED || call->result == RESULT_NOT_READY;
  bool failed = call->result && (!is_answer || is_library);
  if (failed && !call->origin.sequence) locate(call);
  call->origin.result = call->result;
  word repeats = failed ? count_repeat(call, call->result) : 0;
  // This comes first, since `describe` may call the driver and so bury its message.
  if (failed && !repeats && !is_library) note_first_failure(call);

  call->scratch = scratch;
  call->details = record.details;
  describe(call);
  bool is_kept = failed || (call->keep && !call->result);
  if (is_kept && !call->origin.sequence) locate(call);
  if (call->notable && !failed) repeats = count_repeat(call, call->result);
  if (is_kept) write_call(call, &record, (failed || call->notable) && repeats < NOTES_PER_SITE);
  call->scratch = NULL;
  call->details = NULL;
  call->bytes = NULL;
}
