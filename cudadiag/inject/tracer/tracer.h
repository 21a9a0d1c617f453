// What the tracer's files share. docs/architecture.md describes the file that they write.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "driver_abi.h"

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))

// Every traced argument is an integer or a pointer, so each fits one register or stack slot.
// The upper half of a 32-bit argument is undefined: cast before use.
typedef uint64_t word;

enum record_kind {
  PROCESS = 1, ANCESTOR, VARIABLE, API, MODULE, NATIVE_STACK, PYTHON_FRAME, PYTHON_STACK,
  DEVICE, IMAGE, KERNEL, MAPS, TEST, CALL, DRIVER_LOG,
};

// Who made a call, and when.
struct origin {
  word sequence, time;
  uint32_t api, thread, native_stack, python_stack, test, result;
};

struct allocation {
  word address, size, device, shape[5];
  struct origin made, freed;
};

struct call;
struct hook {
  const char *name;
  const char *kind;  // tells the reader how to decode the call
  void (*observe)(struct call *);
  unsigned arity;
  void *exported_entry, *looked_up_entry;
  void *linked_target, *looked_up_target;
};

struct call {
  struct hook *hook;
  const word *arguments;
  struct origin origin;
  int result;
  bool traced;
  // Filled by the observer.
  bool keep;     // in the history, which may be overwritten
  bool notable;  // in the notes, like a failure
  word details[14];
  unsigned detail_count;
  const void *bytes;
  size_t byte_count;
  unsigned char *scratch;
};

enum { MAX_ARGUMENT_BYTES = 4096, MAX_DEVICES = 64 };

// hooks.c
extern struct hook hooks[];
extern const unsigned hook_count;

// lookup.c
struct hook *hook_named(const char *name);
void *driver_function(const char *name);
void *next_definition(const char *name);
void wrap_entry_point(const char *name, void **entry_point);

// calls.c
void begin_call(struct call *call);
void end_call(struct call *call);

// trace_file.c. All but the first three need the lock.
bool open_trace(void);
void lock_trace(void);
void unlock_trace(void);
word next_sequence(void);
uint32_t next_id(void);
bool write_note(enum record_kind, const word *, size_t words, const void *, size_t bytes);
void write_history(enum record_kind, const word *, size_t words, const void *, size_t bytes);
void write_latest_maps(const char *maps, size_t size);
void count_lost(void);
void count_unanswered(int contexts);
struct origin *call_in_flight(uint32_t thread);
struct allocation *allocation_slot(uint32_t index);
enum { ALLOCATION_SLOTS = 1 << 16, MAPS_BYTES = 512 << 10 };

// process.c
void describe_process(bool forked_after_init);
void snapshot_maps(bool for_good);
void describe_devices(void);
size_t read_own_memory(void *into, void *from, size_t size);
uint32_t current_test(void);

// table.c: a fixed-size map that forgets old keys when it is crowded. Needs the lock.
word mix(word hash, word value);
word *table_entry(word key);
void reset_table(void);

// native_stack.c, python_stack.c
uint32_t native_stack(word subject);
uint32_t python_stack(void);
void reset_native_stacks(void);
void find_python(void);

// allocations.c
void add_allocation(const struct call *, word address, word size, const word shape[5]);
void free_allocation(const struct call *, word address, word size);
bool passes_allocation_end(word address, word size);
void free_device(const struct call *, word device);
void reset_allocations(void);

// sanitizer_quirks.c
void watch_forked_children(void);

// late_faults.c
bool awaits_late_faults(void);
void note_launching_context(void);
void count_captures(int change);
void await_context(void *context, bool is_ending);
void await_device(int device);
void await_all_contexts(void);

// endings.c
void watch_main_threads_exit(void);
void watch_any_exit(void);
void before_possible_ending(const struct call *);

// images.c
void remember_image(word handle, const void *image, struct call *);
uint32_t image_of(word handle);
word *image_is_in_use(uint32_t image);
void alias_image(word handle, word original);

// kernels.c
void remember_kernel(word handle, bool context_free, const char *name, word owner);
void alias_kernel(word function, word kernel);
void prepare_kernel(word handle);
void forget_kernel_layouts(void);
void describe_launch(struct call *, word handle, const struct launch_shape *, word stream,
                     void **arguments, void **extra);
void reset_kernels(void);

// observers.c
int current_device(void);
bool cuda_is_initialized(void);
#define OBSERVERS(X)                                                                             \
  X(plain) X(wait) X(init) X(proc_address) X(allocate) X(allocate_pitch) X(allocate_host) X(map) \
  X(register_host) X(create_array) X(create_array3d) X(release) X(unmap) X(reset) X(upload)      \
  X(download) X(copy) X(fill8) X(fill16) X(fill32) X(fill2d) X(copy2d) X(copy3d) X(load)         \
  X(load_file) X(alias_module) X(unload) X(get_function) X(get_kernel) X(kernel_function)        \
  X(get_global) X(launch) X(launch_ex) X(kernel_node) X(kernel_node_v2) X(graph_launch)          \
  X(begin_capture) X(end_capture) X(destroy) X(destroy_context) X(destroy_green)                 \
  X(retain_primary) X(release_primary)
#define DECLARE_OBSERVER(kind) void observe_##kind(struct call *);
OBSERVERS(DECLARE_OBSERVER)

// Calls a driver function for the tracer's own use; -1 where this driver lacks it.
#define ASK_DRIVER(name, signature, ...)                                    \
  ({                                                                        \
    static void *cached;                                                    \
    void *target = __atomic_load_n(&cached, __ATOMIC_RELAXED);              \
    if (!target) {                                                          \
      target = driver_function(#name);                                      \
      __atomic_store_n(&cached, target, __ATOMIC_RELAXED);                  \
    }                                                                       \
    target ? ((int(*) signature)target)(__VA_ARGS__) : -1;                  \
  })
