// Intercepts the program's calls, decodes each once, and hands it to the checks.
#pragma once
#include "../state/state.h"

// ---- For checks

#define KIND(kind) (1ull << (kind))
#define EVERY_KIND UINT64_MAX
#define LAUNCH_KINDS (KIND(CALL_LAUNCH) | KIND(CALL_GRAPH_LAUNCH))
#define WORK_KINDS (LAUNCH_KINDS | KIND(CALL_COPY) | KIND(CALL_HOST_FUNCTION))
_Static_assert(CALL_KINDS <= 64, "a set of kinds is one word");

// What a check does around the calls of some kinds. Any function may be absent.
struct subscriber {
  word kinds;
  void (*before)(struct call *);   // the call is decoded; state/ is as it was
  bool (*replace)(struct call *);  // true if it has set the result in the driver's place
  void (*recover)(struct call *);  // the driver has refused the call, which may be made again
  void (*after)(struct call *);    // state/ has the call's effects, and its record is filled in
  void (*before_exit)(void);       // in a run with core dumps, while the driver is still there
  void (*after_block)(word address, word size);  // a framework's pool has given it out
  void (*before_abort)(void);      // in a signal handler, once a core dump has been written
};

// dispatch.c. A role that `is_lookup` gets only `replace`, and a library's function `replace` and,
// if it is refused, `after`.
void subscribe(const struct subscriber *);  // in a constructor
int call_target(struct call *);
// Makes a call that a check has held back, inside a later one. It has its hook, target, arguments
// and origin. The checks and state/ follow it as usual, but it is not recorded.
void make_postponed_call(struct call *);
bool is_in_driver_call(void);

// copies.c: the bytes from one side's first to its last. It is empty for an array.
struct span {
  word start, end;
  bool has_gaps;
};
struct span destination_of(const struct copy *);
struct span source_of(const struct copy *);

// descriptors.c: false unless the texture reads linear or pitched memory.
bool read_linear_resource(const struct call *, struct resource *);

// pytorch.c
bool follows_pytorchs_pool(void);
word pytorchs_stream(int device);  // the calling thread's current one

// ---- For this folder

// Each is defined in the file of its subject, and named by the lines of hooks.def.
#define ROLE(label, ...) const struct role role_##label = {__VA_ARGS__}
extern const struct role role_library, role_plain, role_question, role_unknown, role_wait_context;

#define ARGUMENT(n) (call->arguments[n])
#define POINTER(n) ((void *)call->arguments[n])
#define RETURNED(n) (*(const word *)call->arguments[n])
#define LAST (call->hook->arity - 1)

// dispatch.c
struct returned dispatch(struct call *);
extern __thread unsigned driver_depth;
extern __thread const struct hook *last_refused;  // a library's function, until it next succeeds
extern bool are_libraries_followed;               // a check sees their successful calls too
void announce_exit(void);
void announce_block(word address, word size);
void announce_abort(void);

// aborts.c
void watch_for_dump_library(void *handle);  // given each library that is searched for a symbol
void let_dump_finish(bool has_handler);     // at a segmentation fault

// copies.c. These set `call->transfer` from a node's parameters, if those can be read.
bool read_copy_node(struct call *, const struct copy_3d *);
bool read_fill_node(struct call *, const struct fill_node *);

// launches.c
void describe_launch(struct call *);

// nodes.c
void capture_work(struct call *);  // makes a node of it, if its stream is captured

// memory.c
unsigned element_size(unsigned format, unsigned channels);  // of an array; 0 for a rare format

// unlisted.c
const struct role *role_of_unlisted(const char *name);

// session.c
bool open_trace(void);
bool is_trace_open(void);
const char *trace_folder(void);

// signals.c
// A watcher runs before the program's handler or the default action, and returns true to take the
// signal from them. It does not run for a signal that the program ignores.
typedef bool signal_watcher(siginfo_t *, ucontext_t *, bool has_handler);
void watch_signal(int number, signal_watcher *);

// wrappers.c
struct wrapper {
  const struct hook *hook;
  void *target;  // null until an exported function is first called
  void *entry;   // where its stub goes
};
struct returned enter_call(word, word, word, word, word, word, double, double, double, double,
                           double, double, double, double wrapper_bits, ...);
void *wrapped(const struct hook *, void *target);
bool is_wrapper(const void *function);

// A stub passes its wrapper in the eighth floating-point register, which no wrapped function uses.
#if defined(__x86_64__)
#define STUB(wrapper) "endbr64\n lea " wrapper "(%rip), %r11\n movq %r11, %xmm7\n jmp *16(%r11)\n"
#else
#define STUB(wrapper)                                                                    \
  "hint 34\n adrp x16, " wrapper "\n add x16, x16, :lo12:" wrapper "\n fmov d7, x16\n" \
  " ldr x17, [x16, 16]\n br x17\n"
#endif
_Static_assert(offsetof(struct wrapper, entry) == 16, "the stubs read it there");

static inline struct wrapper *wrapper_in(double bits) {
  struct wrapper *wrapper;
  __builtin_memcpy(&wrapper, &bits, sizeof wrapper);
  return wrapper;
}

// passing.c
enum { DRIVER_ARITY = 18 };  // the most words that an unknown driver function is taken to have
void *passing_entry(const struct hook *);  // null if its calls always matter

// table.c
void *exported_function(const char *name);
void *wrap(const char *name, void *target);

// library_functions.c
bool is_driver_function(const char *name);
bool is_library_function(const char *name);
bool is_watched_library(const char *path);
bool is_sanitizer_library(const char *path);
bool may_wrap(const char *name, void *target);

// imports.c
void wrap_new_imports(void);

// import_table.c
struct dl_phdr_info;
bool needs_library(const struct dl_phdr_info *, bool (*is_wanted)(const char *name));
// Sets each import to what `choose` returns for it, unless that is null.
void replace_imports(const struct dl_phdr_info *,
                     void *(*choose)(const char *name, void **slot, void *data), void *data);

// sanitizer_quirks.c
void watch_forked_children(void);
void *shown_to_sanitizer(const char *name, void *function);
