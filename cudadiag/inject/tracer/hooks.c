// One pair of wrappers for each line of hooks.def. A program that links the driver reaches the
// exported one; dlsym and cuGetProcAddress hand out the other. They forward to different targets,
// so that a user's own preloaded wrapper is neither skipped nor called in a loop.
#include "tracer.h"

#define EACH_0(f, none) none
#define EACH_1(f, none) f(0)
#define EACH_2(f, none) EACH_1(f, none), f(1)
#define EACH_3(f, none) EACH_2(f, none), f(2)
#define EACH_4(f, none) EACH_3(f, none), f(3)
#define EACH_5(f, none) EACH_4(f, none), f(4)
#define EACH_6(f, none) EACH_5(f, none), f(5)
#define EACH_7(f, none) EACH_6(f, none), f(6)
#define EACH_8(f, none) EACH_7(f, none), f(7)
#define EACH_9(f, none) EACH_8(f, none), f(8)
#define EACH_10(f, none) EACH_9(f, none), f(9)
#define EACH_11(f, none) EACH_10(f, none), f(10)
#define PARAMETER(n) word a##n
#define ARGUMENT(n) a##n

#define SYNC(name, arity, kind) HOOK(name, arity, kind) HOOK(name##_ptds, arity, kind)
#define ASYNC(name, arity, kind) HOOK(name, arity, kind) HOOK(name##_ptsz, arity, kind)

#define HOOK(name, arity, kind) INDEX_##name,
enum {
#include "hooks.def"
};
#undef HOOK

static void *linked_target(struct hook *hook) {
  void *target = __atomic_load_n(&hook->linked_target, __ATOMIC_RELAXED);
  if (!target) target = next_definition(hook->name);
  if (!target) target = driver_function(hook->name);
  __atomic_store_n(&hook->linked_target, target, __ATOMIC_RELAXED);
  return target;
}

static void *looked_up_target(struct hook *hook) {
  return __atomic_load_n(&hook->looked_up_target, __ATOMIC_RELAXED);
}

#define WRAPPER(wrapper, name, arity, find_target)                                       \
  int wrapper(EACH_##arity(PARAMETER, void)) {                                           \
    const word arguments[] = {EACH_##arity(ARGUMENT, 0)};                                \
    struct call call = {.hook = &hooks[INDEX_##name], .arguments = arguments};           \
    int (*target)(EACH_##arity(PARAMETER, void)) = find_target(call.hook);               \
    if (!target) return RESULT_NOT_FOUND;                                                \
    begin_call(&call);                                                                   \
    call.result = target(EACH_##arity(ARGUMENT, ));                                      \
    end_call(&call);                                                                     \
    return call.result;                                                                  \
  }

#define HOOK(name, arity, kind)                                      \
  static WRAPPER(exported_##name, name, arity, linked_target)        \
  static WRAPPER(looked_up_##name, name, arity, looked_up_target)    \
  EXPORT int name(EACH_##arity(PARAMETER, void)) __attribute__((alias("exported_" #name)));
#include "hooks.def"
#undef HOOK

#define HOOK(name, arity, kind) \
  {#name, #kind, observe_##kind, arity, exported_##name, looked_up_##name, NULL, NULL},
struct hook hooks[] = {
#include "hooks.def"
};
const unsigned hook_count = COUNT(hooks);
