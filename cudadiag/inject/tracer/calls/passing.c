// Passes on the calls that matter only if they fail. A library makes dozens of them for each
// launch, so they get no `struct call` until then.
#include "calls.h"

#define SIX(type, n) type n##0, type n##1, type n##2, type n##3, type n##4, type n##5
#define PLAIN_WORDS(type) SIX(type, a), SIX(type, b), SIX(type, c)
#define LIBRARY_WORDS(type) PLAIN_WORDS(type), SIX(type, d), SIX(type, e), type g0, type g1
#define FLOATS(type) SIX(type, f), type f6
_Static_assert(DRIVER_ARITY == 18 && MAX_ARGUMENTS == 32 && MAX_FLOATS == 7, "as listed above");

// The call that the function around it has been given.
#define CALL_WITH(WORDS) \
  {.hook = wrapper->hook, .target = wrapper->target, .arguments = {WORDS()}, .floats = {FLOATS()}}

static struct returned dispatch_returned(struct call *call, struct returned returned) {
  call->has_returned = true;
  call->returned = returned;
  call->result = (int)returned.integer;
  return dispatch(call);
}

static struct returned enter_plain(PLAIN_WORDS(word), FLOATS(double), double wrapper_bits) {
  const struct wrapper *wrapper = wrapper_in(wrapper_bits);
  if (deferral.is_in_tracer || !is_trace_open())
    return dispatch(&(struct call)CALL_WITH(PLAIN_WORDS));
  struct returned (*target)(PLAIN_WORDS(word), FLOATS(double)) = wrapper->target;
  ++driver_depth;
  struct returned returned = target(PLAIN_WORDS(), FLOATS());
  --driver_depth;
  if (!(int)returned.integer) return returned;
  return dispatch_returned(&(struct call)CALL_WITH(PLAIN_WORDS), returned);
}

static struct returned enter_library(LIBRARY_WORDS(word), FLOATS(double), double wrapper_bits) {
  const struct wrapper *wrapper = wrapper_in(wrapper_bits);
  if (deferral.is_in_tracer || are_libraries_followed)
    return dispatch(&(struct call)CALL_WITH(LIBRARY_WORDS));
  struct returned (*target)(LIBRARY_WORDS(word), FLOATS(double)) = wrapper->target;
  struct returned returned = target(LIBRARY_WORDS(), FLOATS());
  if (!(int)returned.integer && wrapper->hook != last_refused) return returned;
  return dispatch_returned(&(struct call)CALL_WITH(LIBRARY_WORDS), returned);
}

void *passing_entry(const struct hook *hook) {
  if (hook->role == &role_library) return enter_library;
  return hook->role == &role_plain && hook->arity == DRIVER_ARITY ? enter_plain : NULL;
}
