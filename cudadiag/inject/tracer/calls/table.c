// Every hook: those of hooks.def, and one for each other function that the program comes to use.
#include "calls.h"

#include <string.h>

enum { MAX_OTHERS = 4096, MAX_NAME = 96 };

#define HOOK(name, arity, role) LISTED(name, arity, role, NO_STREAM, false)
#define SYNC(name, arity, role)                    \
  LISTED(name, arity, role, DEFAULT_STREAM, false) \
  LISTED(name##_ptds, arity, role, DEFAULT_STREAM, true)
#define ASYNC(name, arity, role, stream) \
  LISTED(name, arity, role, stream, false) LISTED(name##_ptsz, arity, role, stream, true)

#define LISTED(name, arity, label, ...) extern const struct role role_##label;
#include "hooks.def"
#undef LISTED

#define LISTED(name, ...) INDEX_##name,
enum {
#include "hooks.def"
  LISTED_COUNT
};
#undef LISTED

#define LISTED(name, arity, role, stream, per_thread) \
  {#name, &role_##role, arity, stream, per_thread, INDEX_##name},
static const struct hook listed[] = {
#include "hooks.def"
};
#undef LISTED

// A program that links the driver reaches these, also before anything of ours has run.
#define LISTED(name, ...)                                                                        \
  __attribute__((used)) struct wrapper exported_##name = {&listed[INDEX_##name], 0, enter_call}; \
  __asm__(".pushsection .text\n.balign 16\n.globl " #name ", stub_" #name "\n.hidden stub_" #name \
          "\n.type " #name ", %function\n" #name ":\nstub_" #name ":\n" STUB("exported_" #name)   \
          ".size " #name ", . - " #name "\n.popsection");                                        \
  extern char stub_##name[] __attribute__((visibility("hidden")));
#include "hooks.def"
#undef LISTED

#define LISTED(name, ...) stub_##name,
static void *const exported[] = {
#include "hooks.def"
};

static const struct hook *listed_hook(const char *name) {
  for (unsigned i = 0; i < LISTED_COUNT; ++i)
    if (!strcmp(listed[i].name, name)) return &listed[i];
  return NULL;
}

void *exported_function(const char *name) {
  const struct hook *hook = listed_hook(name);
  return hook ? exported[hook->id] : NULL;
}

static void *wrap_unlisted(const char *name, void *target) {
  static struct hook others[MAX_OTHERS];
  static char names[MAX_OTHERS][MAX_NAME];
  static unsigned count;
  if (strlen(name) >= MAX_NAME) return target;
  const struct role *role = role_of_unlisted(name);
  unsigned arity = role->kind == CALL_LIBRARY ? MAX_ARGUMENTS : DRIVER_ARITY;
  unsigned i = 0;
  lock_trace();
  while (i < count && strcmp(names[i], name)) ++i;
  if (i == count && count < MAX_OTHERS) {
    strcpy(names[i], name);
    others[count++] = (struct hook){names[i], role, arity, NO_STREAM, false, LISTED_COUNT + i};
  }
  unlock_trace();
  return i < MAX_OTHERS ? wrapped(&others[i], target) : target;
}

void *wrap(const char *name, void *target) {
  const struct hook *hook = listed_hook(name);
  return hook ? wrapped(hook, target) : wrap_unlisted(name, target);
}

// One name has several ABI versions. The driver's answer is matched by address, not by version
// number, so the arguments of a version that we do not know are never read.
static void finish_proc_address(struct call *call) {
  const char *name = POINTER(0);
  void **entry_point = POINTER(1);
  if (call->result || !name || !entry_point || !*entry_point || is_wrapper(*entry_point)) return;
  size_t length = strlen(name);
  const struct hook *hook = listed;
  for (; hook < listed + LISTED_COUNT; ++hook)
    if (!strncmp(hook->name, name, length) && (!hook->name[length] || hook->name[length] == '_') &&
        *entry_point == driver_function(hook->name))
      break;
  *entry_point = hook < listed + LISTED_COUNT ? wrapped(hook, *entry_point)
                                              : wrap_unlisted(name, *entry_point);
}

ROLE(proc_address, .finish = finish_proc_address, .is_lookup = true);
