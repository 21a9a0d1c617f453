// What happens around every wrapped call.
#include "calls.h"

#include <errno.h>
#include <stdlib.h>

enum { MAX_SUBSCRIBERS = 64 };

// Each list ends with a null.
static const struct subscriber *everyone[MAX_SUBSCRIBERS + 1];
static const struct subscriber *by_kind[CALL_KINDS][MAX_SUBSCRIBERS + 1];
__thread unsigned driver_depth;
__thread const struct hook *last_refused;
bool are_libraries_followed;

#define FOR_SUBSCRIBERS(each, list) \
  for (const struct subscriber *const *next = list, *each; (each = *next); ++next)

bool is_in_driver_call(void) { return driver_depth; }

static void add_to(const struct subscriber **list, const struct subscriber *subscriber) {
  unsigned count = 0;
  while (list[count]) ++count;
  if (count == MAX_SUBSCRIBERS) abort();  // only a build with too many checks gets here
  list[count] = subscriber;
}

void subscribe(const struct subscriber *subscriber) {
  add_to(everyone, subscriber);
  are_libraries_followed |= subscriber->replace && subscriber->kinds & KIND(CALL_LIBRARY);
  for (unsigned kind = 0; kind < CALL_KINDS; ++kind)
    if (subscriber->kinds & KIND(kind)) add_to(by_kind[kind], subscriber);
}

void announce_exit(void) {
  FOR_SUBSCRIBERS(each, everyone)
    if (each->before_exit) each->before_exit();
}

void announce_block(word address, word size) {
  FOR_SUBSCRIBERS(each, everyone)
    if (each->after_block) each->after_block(address, size);
}

void announce_abort(void) {
  FOR_SUBSCRIBERS(each, everyone)
    if (each->before_abort) each->before_abort();
}

// The callee ignores the arguments that it does not take.
int call_target(struct call *call) {
#define WORDS word, word, word, word, word, word, word, word
#define EIGHT(i) a[i], a[i + 1], a[i + 2], a[i + 3], a[i + 4], a[i + 5], a[i + 6], a[i + 7]
  const word *a = call->arguments;
  const double *f = call->floats;
  struct returned (*target)(WORDS, WORDS, WORDS, WORDS, double, double, double, double, double,
                            double, double) = call->target;
  bool was_in_tracer = set_in_tracer(false);
  call->returned =
      target(EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), f[0], f[1], f[2], f[3], f[4], f[5], f[6]);
  set_in_tracer(was_in_tracer);
  return (int)call->returned.integer;
}

static word stream_handle(const struct call *call) {
  int position = call->hook->stream_argument;
  if (position == NO_STREAM) return 0;
  word stream = position >= 0 ? ARGUMENT(position) : 0;
  if (position == STREAM_IN_CONFIG && POINTER(0))
    stream = ((const struct launch_config *)POINTER(0))->stream;
  if (stream) return stream;
  return call->hook->per_thread ? STREAM_PER_THREAD : STREAM_LEGACY;
}

static void decode(struct call *call) {
  const struct role *role = call->hook->role;
  call->kind = role->kind;
  call->origin.stream = stream_handle(call);
  if (role->decode) role->decode(call);
}

static void announce(struct call *call) {
  FOR_SUBSCRIBERS(each, by_kind[call->kind])
    if (each->before) each->before(call);
}

static void prepare(struct call *call) {
  if (!call->hook->role->is_frequent) locate(call);
  if (call->hook->role->prepare) call->hook->role->prepare(call);
  announce(call);
}

static bool is_replaced(struct call *call) {
  FOR_SUBSCRIBERS(each, by_kind[call->kind])
    if (each->replace && each->replace(call)) return true;
  return false;
}

static void recover(struct call *call) {
  FOR_SUBSCRIBERS(each, by_kind[call->kind])
    if (call->result && each->recover) each->recover(call);
}

static void describe(struct call *call) {
  if (call->hook->role->finish) call->hook->role->finish(call);
  if (KIND(call->kind) & WORK_KINDS) capture_work(call);
  FOR_SUBSCRIBERS(each, by_kind[call->kind])
    if (each->after) each->after(call);
}

static void finish(struct call *call) {
  record_call(call, describe);
  leave_call(call);
}

void make_postponed_call(struct call *call) {
  word details[MAX_ARGUMENTS];
  call->details = details;
  call->origin.time = time_now();
  lock_trace();
  call->origin.sequence = next_sequence();
  unlock_trace();
  decode(call);
  announce(call);
  if (!is_replaced(call)) call->result = call_target(call);
  describe(call);
  call->details = NULL;
}

// A library's function is only watched for failure, and its own driver calls are the program's.
static void dispatch_to_library(struct call *call) {
  call->kind = CALL_LIBRARY;
  if (!call->has_returned && !is_replaced(call)) call->result = call_target(call);
  if (driver_depth || (!call->result && call->hook != last_refused)) return;
  last_refused = call->result ? call->hook : NULL;
  int saved_errno = errno;
  ++driver_depth;
  if (open_trace()) finish(call);
  --driver_depth;
  errno = saved_errno;
}

static void dispatch_to_driver(struct call *call) {
  const struct role *role = call->hook->role;
  int saved_errno = errno;
  // Calls made inside a call are the sanitizer's, or a user's wrapper passing the same call on.
  bool is_outermost = driver_depth++ == 0;
  bool is_lookup = is_outermost && role->is_lookup;
  bool is_traced = is_outermost && !role->is_lookup && open_trace();
  if (is_traced || is_lookup) decode(call);
  if (is_traced) prepare(call);
  bool is_answered = (is_traced || is_lookup) && is_replaced(call);
  if (!is_answered) {
    errno = saved_errno;
    if (!call->has_returned) call->result = call_target(call);
    saved_errno = errno;
    if (is_traced && call->result) recover(call);
  }
  if (is_traced) finish(call);
  else if (is_lookup && role->finish) role->finish(call);
  --driver_depth;
  errno = saved_errno;
}

struct returned dispatch(struct call *call) {
  bool was_in_tracer = set_in_tracer(true);
  if (call->hook->role->kind == CALL_LIBRARY) dispatch_to_library(call);
  else dispatch_to_driver(call);
  set_in_tracer(was_in_tracer);
  if (call->result != (int)call->returned.integer) call->returned.integer = (unsigned)call->result;
  return call->returned;
}
