// Notes what a launch is given beside what its kernel takes, for checks/arguments/launch_notes.py.
// A launch with too few arguments may never return, so the note is written first.
#include "../../state/kernel_layout.h"
#include "../../calls/calls.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOTES_IN_A_FILE = 2048, MAX_FLAWS = 256, MAX_FLAW = 96 };

// What the Python hook has said about this thread's next launch, in JSON.
static __thread char *announced;
static __thread bool is_announced_first;

// With no text it withdraws the last one. It returns whether no launch had taken that.
EXPORT int cudadiag_announce_launch(const char *text, int is_first) {
  bool was_waiting = announced;
  free(announced);
  announced = text ? strdup(text) : NULL;
  is_announced_first = is_first;
  return was_waiting;
}

// File 0 has the first of each kind, file 1 the earliest others, and 2 and 3 take turns.
static int open_notes(bool is_first) {
  static word count;
  word turn = is_first ? 0 : __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
  word round = turn / NOTES_IN_A_FILE;
  int number = is_first ? 0 : round ? 2 + round % 2 : 1;
  int emptying = round && turn % NOTES_IN_A_FILE == 0 ? O_TRUNC : 0;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/launches-%d-%d", trace_folder(), getpid(), number);
  return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | emptying, 0600);
}

static void write_launch_note(const struct call *call, const char *name,
                              const struct layout *layout, const char *text, bool is_first) {
  char sizes[MAX_PARAMETERS * 6 + 1] = "", *end = sizes, *line;
  for (uint32_t i = 0; i < layout->count; ++i)
    end += sprintf(end, "%u ", layout->parameters[i].size);
  int length = asprintf(&line, "%llu\t%s\t%s\t%s\n", (unsigned long long)call->origin.time, name,
                        sizes, text);
  if (length < 0) return;
  int file = open_notes(is_first);
  // A full disk costs the note, and no more.
  if (file >= 0) {
    (void)!write(file, line, length);
    close(file);
  }
  free(line);
}

static bool describe_flaw(char *flaw, const char *kind, uint32_t position, size_t size) {
  snprintf(flaw, MAX_FLAW, "{\"flaw\":{\"kind\":\"%s\",\"position\":%u,\"size\":%zu}}", kind,
           position, size);
  return true;
}

static bool find_short_buffer(const struct layout *layout, void **extra, char *flaw) {
  const void *buffer;
  size_t size;
  if (!find_argument_buffer(extra, &buffer, &size)) return false;
  for (uint32_t i = 0; i < layout->count; ++i) {
    // NCCL, for one, passes only as much of a large struct as its kernel will read.
    size_t needed = LEAST(layout->parameters[i].size, sizeof(word));
    if (layout->parameters[i].offset + needed > size)
      return describe_flaw(flaw, "short-buffer", i, size);
  }
  return false;
}

static bool find_bad_entry(const struct layout *layout, void **arguments, char *flaw) {
  word entries[MAX_PARAMETERS], byte;
  if (!arguments) return describe_flaw(flaw, "missing", 0, 0);
  size_t count = read_own_memory(entries, arguments, layout->count * sizeof(word)) / sizeof(word);
  if (!count) return false;  // this system may not let a process read itself
  for (uint32_t i = 0; i < layout->count; ++i)
    if (i == count || !read_own_memory(&byte, (void *)entries[i], 1))
      return describe_flaw(flaw, "missing", i, 0);
  // Another argument's variable begins inside the bytes that are read for this one.
  for (uint32_t i = 0; i < count; ++i)
    for (uint32_t j = 0; j < count && layout->parameters[i].size == 8; ++j)
      if (entries[j] == entries[i] + 4 && layout->parameters[j].size >= 4)
        return describe_flaw(flaw, "overlap", i, 4);
  return false;
}

static bool find_flaw(const struct call *call, const struct layout *layout, char *flaw) {
  static unsigned flaws;
  void **arguments = call->launch.arguments, **extra = call->launch.extra;
  if (!layout->count) return false;
  bool is_found = extra && !arguments ? find_short_buffer(layout, extra, flaw)
                                      : find_bad_entry(layout, arguments, flaw);
  return is_found && __atomic_fetch_add(&flaws, 1, __ATOMIC_RELAXED) < MAX_FLAWS;
}

// A line builds its list the same way each time, and a framework's compiler has checked its own.
static bool needs_checking(const struct call *call, word kernel) {
  const struct origin *origin = &call->origin;
  word key = mix(site_key(UNIQUE_SALT, origin), kernel);
  if (call->site.is_repeat || peek_table(key)) return false;
  lock_trace();
  bool is_first = is_new_key(key);
  unlock_trace();
  if (!is_first) return false;
  enum library caller = calling_library(origin->native_stack);
  return caller != PYTORCH && !is_math_library(caller);
}

static void before_call(struct call *call) {
  word kernel = call->launch.kernel;
  if (!kernel || !(needs_checking(call, kernel) || announced)) return;
  struct layout layout;
  char flaw[MAX_FLAW], *name = known_kernel(kernel, &layout);
  if (name && announced) {
    write_launch_note(call, name, &layout, announced, is_announced_first);
  } else if (name && find_flaw(call, &layout, flaw)) {
    write_launch_note(call, name, &layout, flaw, true);
    call->notable = true;
  }
  free(name);
  cudadiag_announce_launch(NULL, 0);
}

__attribute__((constructor)) static void watch_arguments(void) {
  static const struct subscriber subscriber = {.kinds = KIND(CALL_LAUNCH), .before = before_call};
  subscribe(&subscriber);
}
