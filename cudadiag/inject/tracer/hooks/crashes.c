// Notes a segmentation fault in GPU memory. At the first fault of any kind the handler steps aside,
// so that the fault comes again, to whatever the program had set up. It also steps aside while the
// program reads or sets its own handler, which therefore never sees ours.
#include "hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_NEEDED = 8 << 10 };
enum access { UNKNOWN, READ, WRITE };

static struct sigaction previous;
static pid_t armed_process;  // a child of vfork shares this memory, but not the handlers

#define NEXT(name)                                                   \
  ({                                                                 \
    static typeof(&name) cached;                                     \
    typeof(&name) next = __atomic_load_n(&cached, __ATOMIC_RELAXED); \
    if (!next) next = next_dlsym()(RTLD_NEXT, #name);                \
    __atomic_store_n(&cached, next, __ATOMIC_RELAXED);               \
    next;                                                            \
  })

EARLY static int set_action(int number, const struct sigaction *action, struct sigaction *old) {
  return NEXT(sigaction)(number, action, old);
}

EARLY static bool disarm(void) {
  pid_t self = getpid();
  return __atomic_compare_exchange_n(&armed_process, &self, 0, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_RELAXED);
}

static enum access access_in(const ucontext_t *context) {
#if defined(__x86_64__)
  return context->uc_mcontext.gregs[REG_ERR] & 2 ? WRITE : READ;
#else
  return (void)context, UNKNOWN;
#endif
}

// The program may have given its signals a stack that is just large enough for its own handler.
static bool has_room(void) {
  stack_t stack;
  if (sigaltstack(NULL, &stack) || !(stack.ss_flags & SS_ONSTACK)) return true;
  return (char *)__builtin_frame_address(0) - (char *)stack.ss_sp >= STACK_NEEDED;
}

static void note_fault(const siginfo_t *info, const ucontext_t *context, bool has_handler) {
  static const struct role role = {.name = "crash"};
  static const struct hook hook = {"SIGSEGV", &role, 0, NO_STREAM, false, UINT32_MAX - 1};
  static bool is_noted;
  word address = (word)info->si_addr;
  if (info->si_code > 0 && is_in_gpu_buffer(address) && has_room() && await_unlocked_trace() &&
      !__atomic_exchange_n(&is_noted, true, __ATOMIC_RELAXED))
    note_interruption(&hook, (word[]){address, access_in(context), has_handler}, 3);
}

static void on_fault(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  struct sigaction now;
  disarm();
  set_action(number, NULL, &now);
  // A handler that was set in a way that we do not see may pass the signal on, and keeps its place.
  bool is_passed_on = now.sa_sigaction != on_fault && now.sa_handler != previous.sa_handler;
  bool has_handler = previous.sa_handler != SIG_DFL;
  if (!is_passed_on) note_fault(info, context, has_handler);
  errno = saved_errno;
  if (is_passed_on && has_handler) return previous.sa_sigaction(number, info, context);
  set_action(number, &previous, NULL);
  // One that was sent does not come again by itself.
  if (is_passed_on) raise(number);
  else if (info->si_code <= 0)
    syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info);
  errno = saved_errno;
}

static void arm(void) {
  struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  if (set_action(SIGSEGV, NULL, &previous) || previous.sa_handler == SIG_IGN) return;
  action.sa_flags |= previous.sa_flags & SA_RESTART;
  __atomic_store_n(&armed_process, getpid(), __ATOMIC_RELEASE);
  set_action(SIGSEGV, &action, NULL);
}

EARLY static bool step_aside(int number) {
  if (number != SIGSEGV || !disarm()) return false;
  struct sigaction now;
  bool is_ours = !set_action(number, NULL, &now) && now.sa_sigaction == on_fault;
  return is_ours && !set_action(number, &previous, NULL);
}

EARLY EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  bool was_armed = step_aside(number);
  int result = set_action(number, action, old);
  if (was_armed) arm();
  return result;
}

EARLY EXPORT sighandler_t signal(int number, sighandler_t handler) {
  bool was_armed = step_aside(number);
  sighandler_t old = NEXT(signal)(number, handler);
  if (was_armed) arm();
  return old;
}

static void after_call(struct call *call) {
  static bool is_set;
  bool has_started = call->hook->role == &role_init && !call->result;
  if (has_started && !__atomic_exchange_n(&is_set, true, __ATOMIC_RELAXED)) arm();
}

__attribute__((constructor)) static void prepare(void) {
  static const struct actions actions = {.after = after_call};
  add_actions(&actions);
  // Looks both up now, since a first call may come from a signal handler.
  sigaction(0, NULL, NULL), signal(0, SIG_DFL), errno = 0;
}
