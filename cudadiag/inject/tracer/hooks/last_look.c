// Lets cudadiag look at a process before it is ended. Only signals that the program leaves at
// their default are taken.
#include "hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

enum { FRAMES = 62, PATIENCE_STEPS = 30, STEP_NS = 10000000 };

// runner/host_threads.py mirrors this layout.
struct thread_stack {
  word thread, depth, returns[FRAMES];
};

static char stacks_path[PATH_MAX], looking_path[PATH_MAX];

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
  struct thread_stack *stack = data;
  stack->returns[stack->depth] = _Unwind_GetIP(context);
  return ++stack->depth < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void write_stack(int number) {
  int saved_errno = errno;
  struct thread_stack stack = {.thread = syscall(SYS_gettid)};
  _Unwind_Backtrace(add_frame, &stack);
  int file = open(stacks_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file >= 0) number = write(file, &stack, sizeof stack), close(file);
  (void)number;
  errno = saved_errno;
}

// Ctrl-C reaches the whole job, and would end this process before its kernel could be seen. If
// cudadiag got it too, cudadiag ends the process. Otherwise the signal does, as ever.
static void put_off_interrupt(int number) {
  int saved_errno = errno, step = 0;
  for (; step < PATIENCE_STEPS && access(looking_path, F_OK); ++step)
    nanosleep(&(struct timespec){.tv_nsec = STEP_NS}, NULL);
  if (step == PATIENCE_STEPS) signal(number, SIG_DFL), raise(number);
  errno = saved_errno;
}

static bool take_signal(int number, void (*handler)(int)) {
  struct sigaction old, action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  return !sigaction(number, NULL, &old) && old.sa_handler == SIG_DFL &&
         !sigaction(number, &action, NULL);
}

static void after_call(struct call *call) {
  static bool is_ready;
  if (call->hook->role != &role_init || __atomic_exchange_n(&is_ready, true, __ATOMIC_RELAXED))
    return;
  snprintf(looking_path, sizeof looking_path, "%s/looking", trace_folder());
  snprintf(stacks_path, sizeof stacks_path, "%s/%d.threads", trace_folder(), getpid());
  take_signal(SIGINT, put_off_interrupt);
  // Linux never sends this one. The file says that it is safe to send.
  if (!take_signal(SIGSTKFLT, write_stack)) return;
  int file = open(stacks_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file >= 0) close(file);
}

__attribute__((constructor)) static void prepare(void) {
  static const struct actions actions = {.after = after_call};
  add_actions(&actions);
}
