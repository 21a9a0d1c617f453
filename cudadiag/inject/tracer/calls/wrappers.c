// The functions that the program calls in place of the real ones. Each is a stub that jumps to a
// C function that serves many, so a function can be wrapped without knowing its signature.
#include "calls.h"

#include <dlfcn.h>
#include <stdarg.h>

#define MAX_WRAPPERS 4096
#define STRING(text) #text
#define EXPANDED(macro) STRING(macro)
enum { STUB_BYTES = 32 };

__attribute__((used)) struct wrapper wrappers[MAX_WRAPPERS];
static unsigned wrapper_count;

__asm__(".pushsection .text\n.balign 32\n.globl stubs\n.hidden stubs\nstubs:\n"
        ".set .Lat, 0\n.rept " EXPANDED(MAX_WRAPPERS) "\n" STUB("wrappers+.Lat")
        ".balign 32\n.set .Lat, .Lat + 24\n.endr\n.popsection");
extern char stubs[] __attribute__((visibility("hidden")));
_Static_assert(sizeof(struct wrapper) == 24, "the stubs count in steps of 24");

bool is_wrapper(const void *function) {
  return (word)function - (word)stubs < MAX_WRAPPERS * STUB_BYTES;
}

void *wrapped(const struct hook *hook, void *target) {
  // PyTorch asks ten such questions for each launch, and we have nothing to do at any.
  if (hook->role == &role_question) return target;
  void *entry = passing_entry(hook);
  unsigned number = 0;
  lock_trace();
  while (number < wrapper_count &&
         (wrappers[number].target != target || wrappers[number].hook != hook))
    ++number;
  if (number == wrapper_count && number < MAX_WRAPPERS)
    wrappers[wrapper_count++] = (struct wrapper){hook, target, entry ? entry : enter_call};
  unlock_trace();
  return number < MAX_WRAPPERS ? stubs + number * STUB_BYTES : target;
}

// A user's preloaded wrapper that comes after ours must be neither skipped nor called in a loop.
static void *target_of(struct wrapper *wrapper) {
  void *target = __atomic_load_n(&wrapper->target, __ATOMIC_RELAXED);
  if (target) return target;
  target = quiet_dlsym(RTLD_NEXT, wrapper->hook->name);
  if (!target) target = driver_function(wrapper->hook->name);
  __atomic_store_n(&wrapper->target, target, __ATOMIC_RELAXED);
  return target;
}

// It is variadic so as to read no more of the caller's stack than the hook's arity.
struct returned enter_call(word a0, word a1, word a2, word a3, word a4, word a5, double f0,
                           double f1, double f2, double f3, double f4, double f5, double f6,
                           double wrapper_bits, ...) {
  struct wrapper *wrapper = wrapper_in(wrapper_bits);
  struct call call = {.hook = wrapper->hook,
                      .target = target_of(wrapper),
                      .arguments = {a0, a1, a2, a3, a4, a5},
                      .floats = {f0, f1, f2, f3, f4, f5, f6}};
  if (!call.target) return (struct returned){.integer = RESULT_NOT_FOUND};
  va_list rest;
  va_start(rest, wrapper_bits);
  for (unsigned i = 6; i < call.hook->arity; ++i) call.arguments[i] = va_arg(rest, word);
  va_end(rest);
  return dispatch(&call);
}
