// Numbers each distinct chain of return addresses. They are named after the run.
#include "native_stack.h"

#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

enum { BRIEF_FRAMES = 12 };

static bool wants_brief;
static unsigned long long modules_seen;

void reset_native_stacks(void) { modules_seen = 0; }

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
  struct native_stack *stack = data;
  word address = _Unwind_GetIP(context), slot = _Unwind_GetCFA(context) - sizeof(word);
  if (slot < stack->top && !stack->depth) return _URC_NO_REASON;  // the unwinder's own frames
  if (!address || slot - stack->top > UINT32_MAX) return _URC_END_OF_STACK;
  stack->frames[stack->depth] = (struct native_frame){address, slot - stack->top};
  return ++stack->depth < MAX_NATIVE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static int note_module(struct dl_phdr_info *module, size_t size, void *first) {
  (void)size;
  lock_trace();
  bool unchanged = *(bool *)first && module->dlpi_adds == modules_seen;
  modules_seen = module->dlpi_adds;
  *(bool *)first = false;
  word key = mix(RECORD_MODULE, module->dlpi_addr);
  for (const char *letter = module->dlpi_name; *letter; ++letter) key = mix(key, *letter);
  if (!unchanged && is_new_key(key)) {
    struct module_record record = {.bias = module->dlpi_addr, .low = UINT64_MAX};
    for (int i = 0; i < module->dlpi_phnum; ++i) {
      const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
      if (segment->p_type != PT_LOAD) continue;
      record.low = LEAST(record.low, module->dlpi_addr + segment->p_vaddr);
      record.high = module->dlpi_addr + segment->p_vaddr + segment->p_memsz;
    }
    // The name may be relative to a folder that the program later leaves.
    static char path[PATH_MAX];
    const char *name = module->dlpi_name[0] ? module->dlpi_name : "/proc/self/exe";
    if (name[0] != '/' || !module->dlpi_name[0]) name = realpath(name, path) ? path : name;
    write_note(RECORD_MODULE, &record, sizeof record, name, strlen(name));
  }
  unlock_trace();
  return unchanged;
}

void keep_stacks_brief(void) { wants_brief = true; }
bool are_stacks_brief(void) { return wants_brief && has_python_frames(); }

// With its pool off, PyTorch's allocator is reached in hundreds of ways at each step. The frames
// above it are PyTorch's own and the Python stack says more. A brief stack ends at the allocator.
static void cut_at_the_allocator(struct native_stack *stack) {
  for (uint32_t i = 0; i < LEAST(stack->depth, BRIEF_FRAMES); ++i) {
    if (library_holding(stack->frames[i].address) != PYTORCH_POOL) continue;
    stack->depth = i + 1;
    stack->is_brief = true;
    return;
  }
}

static void number(struct native_stack *stack) {
  word key = RECORD_NATIVE_STACK, returns[MAX_NATIVE_FRAMES];
  for (uint32_t i = 0; i < stack->depth; ++i) {
    returns[i] = stack->frames[i].address;
    key = mix(key, returns[i]);
  }
  lock_trace();
  word *known = table_entry(key);
  bool is_new = !*known;
  if (is_new) {
    *known = next_id();
    struct native_stack_record record = {.id = *known, .top = stack->top};
    write_note(RECORD_NATIVE_STACK, &record, sizeof record, returns, stack->depth * sizeof(word));
  }
  stack->id = *known;
  unlock_trace();
  if (is_new) dl_iterate_phdr(note_module, &(bool){true});
}

void take_native_stack(struct native_stack *stack, bool may_be_brief) {
  _Unwind_Backtrace(add_frame, stack);
  if (may_be_brief) cut_at_the_allocator(stack);
  number(stack);
}

static _Unwind_Reason_Code add_interrupted_frame(struct _Unwind_Context *context, void *data) {
  struct native_stack *stack = data;
  int was_interrupted;
  word address = _Unwind_GetIPInfo(context, &was_interrupted);
  if (!stack->depth && !was_interrupted) return _URC_NO_REASON;  // the handler's own frames
  if (!address) return _URC_END_OF_STACK;
  // The reader steps one byte back, as it must for a return address.
  stack->frames[stack->depth].address = address + was_interrupted;
  return ++stack->depth < MAX_NATIVE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

uint32_t interrupted_stack(void) {
  struct native_stack stack = {0};
  _Unwind_Backtrace(add_interrupted_frame, &stack);
  number(&stack);
  return stack.id;
}
