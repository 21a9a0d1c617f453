// Hands the program a wrapper whenever it looks up a driver function.
#include "tracer.h"

#include <dlfcn.h>
#include <string.h>

typedef void *dlsym_function(void *, const char *);

// AddressSanitizer calls dlsym before it can run instrumented code.
#define EARLY __attribute__((no_sanitize("address", "undefined", "thread")))

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define FIRST_GLIBC "GLIBC_2.17"
#else
#error "the tracer supports x86-64 and aarch64"
#endif

EARLY static dlsym_function *next_dlsym(void) {
  static dlsym_function *cached;
  dlsym_function *next = __atomic_load_n(&cached, __ATOMIC_RELAXED);
  if (!next) {
    dlsym_function *from_libc = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    next = from_libc(RTLD_NEXT, "dlsym");
    __atomic_store_n(&cached, next, __ATOMIC_RELAXED);
  }
  return next;
}

// A miss of ours must not show in the program's next dlerror().
static void *quiet_dlsym(void *handle, const char *name) {
  void *found = next_dlsym()(handle, name);
  if (!found) dlerror();
  return found;
}

void *next_definition(const char *name) { return quiet_dlsym(RTLD_NEXT, name); }

void *driver_function(const char *name) {
  static void *cached;
  void *driver = __atomic_load_n(&cached, __ATOMIC_RELAXED);
  if (!driver) {
    // Never closed, so the pointers that we keep stay valid.
    driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!driver) {
      dlerror();
      return NULL;
    }
    __atomic_store_n(&cached, driver, __ATOMIC_RELAXED);
  }
  return quiet_dlsym(driver, name);
}

struct hook *hook_named(const char *name) {
  for (unsigned i = 0; i < hook_count; ++i)
    if (!strcmp(hooks[i].name, name)) return &hooks[i];
  return NULL;
}

// A wrapper has one target. Any other definition of the name is handed out unwrapped.
static void *wrapped(struct hook *hook, void *target) {
  void *bound = NULL;
  bool first = __atomic_compare_exchange_n(&hook->looked_up_target, &bound, target, false,
                                           __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return first || bound == target ? hook->looked_up_entry : target;
}

// One name has several ABI versions. The driver's answer is matched by address, not by version
// number, so a version that we do not know is left alone instead of being called wrongly.
void wrap_entry_point(const char *name, void **entry_point) {
  size_t length = strlen(name);
  for (struct hook *hook = hooks; hook < hooks + hook_count; ++hook) {
    if (strncmp(hook->name, name, length) || (hook->name[length] && hook->name[length] != '_'))
      continue;
    if (*entry_point == driver_function(hook->name)) {
      *entry_point = wrapped(hook, *entry_point);
      return;
    }
  }
}

static bool called_by_sanitizer(void *caller) {
  Dl_info info;
  if (!dladdr(caller, &info) || !info.dli_fname) return false;
  const char *file = strrchr(info.dli_fname, '/');
  return file && (!strncmp(file, "/libsanitizer-", 14) || strstr(file, "Injection"));
}

static void *find_hooked_name(void *handle, const char *name) {
  struct hook *hook = hook_named(name);
  bool wrap = !called_by_sanitizer(__builtin_return_address(0));
  void *found = next_dlsym()(handle, name);
  if (found == hook->exported_entry) {
    if (driver_function(name)) return found;
    // Our own export must not make a missing driver look present. The volatile prevents a tail
    // call, which would search from the caller and find us again.
    void *volatile beyond_us = next_dlsym()(RTLD_NEXT, name);
    return beyond_us;
  }
  return found && wrap ? wrapped(hook, found) : found;
}

EARLY __attribute__((used)) dlsym_function *choose_dlsym(void *handle, const char *name) {
  bool hooked = handle != RTLD_NEXT && name && name[0] == 'c' && name[1] == 'u' && hook_named(name);
  return hooked ? find_hooked_name : next_dlsym();
}

// RTLD_NEXT and RTLD_DEFAULT depend on dlsym's return address, so we must jump, not call.
__asm__(".pushsection .text\n.globl dlsym\n.type dlsym, %function\n.balign 16\ndlsym:\n"
#if defined(__x86_64__)
        "endbr64\n push %rdi\n push %rsi\n sub $8, %rsp\n"
        "call choose_dlsym\n"
        "add $8, %rsp\n pop %rsi\n pop %rdi\n jmp *%rax\n"
#else
        "hint 34\n stp x29, x30, [sp, -32]!\n stp x0, x1, [sp, 16]\n"
        "bl choose_dlsym\n"
        "mov x16, x0\n ldp x0, x1, [sp, 16]\n ldp x29, x30, [sp], 32\n br x16\n"
#endif
        ".size dlsym, . - dlsym\n.popsection");
