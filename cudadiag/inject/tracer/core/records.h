// Who made a call, and the records that say so.
#pragma once
#include "call.h"

// calls.c
word time_now(void);  // in nanoseconds since 1970
uint32_t calling_thread(void);
void forget_thread(void);
void locate(struct call *);  // fills in its origin
word count_repeat(const struct call *, int result);  // how often its site had this result before
// `describe` fills in the call's record, with the five functions below.
void record_call(struct call *, void (*describe)(struct call *));
void set_details(struct call *, const void *details, size_t size);
void detail_arguments(struct call *);
void keep_arguments(struct call *);
void keep_bytes(struct call *, const void *bytes, size_t count);
void keep_text(struct call *, const char *text);
void leave_call(struct call *);
// Notes a signal as if it were a call, made where the thread stood.
void note_interruption(const struct hook *, const void *details, size_t size);
// These two put an earlier call into the notes, where it cannot be overwritten. They need the lock.
void note_call(const struct call_record *, const void *details, size_t detail_size,
               const void *bytes, size_t byte_count);
void note_bare_call(const struct origin *);

// process.c
void describe_process(bool forked_after_init);
void note_feature(const char *name);
void snapshot_maps(bool for_good);
size_t read_own_memory(void *into, const void *from, size_t size);
uint32_t current_test(void);

// devices.c
bool describe_devices_once(void);
bool cuda_is_initialized(void);
int device_attribute(int device, int attribute);  // 0 if the driver does not say

// libraries.c
enum library {
  OTHER_FILE,
  RUNTIME,  // CUDA's, a host sanitizer's, or the tracer: these only pass a call on
  PYTORCH, PYTORCH_POOL, CUPY_POOL, CUPY_PINNED_POOL, XLA, TENSORFLOW,
  CUBLAS, CUDNN, OTHER_MATH, NCCL, OTHER_VENDOR,
};
enum library library_at(const char *path);
enum library library_holding(word address);
bool is_math_library(enum library);
// `stack` must be the number of the current stack. The first is the caller past the runtime.
enum library calling_library(uint32_t stack);
bool was_called_from(uint32_t stack, enum library);

// nvtx.c. These do nothing, and give false, unless the program runs under the sanitizer.
bool can_mark_writes(void);
void mark_written(word start, word size, word stream);
bool hide_from_sanitizer(word start, word size);  // a whole allocation, until that is freed

// call_sites.c
struct call_site find_call_site(const struct call *);
void forget_call_sites(void);  // this thread's

// native_stack.c, python_stack.c
uint32_t interrupted_stack(void);  // in a signal handler
void keep_stacks_brief(void);
void reset_native_stacks(void);
bool has_python_frames(void);
uint32_t python_stack(void);
word python_stack_key(void);  // tells stacks apart, and writes nothing
void borrow_python_stack(uint32_t id);  // for this thread's calls, until it is given 0
void find_python(void);
