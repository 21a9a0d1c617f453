// A chain of return addresses, for this folder.
#pragma once
#include "records.h"

enum { MAX_NATIVE_FRAMES = 48 };

#if defined(__x86_64__)
enum { RETURNS_HAVE_FIXED_SLOTS = true };
#else
enum { RETURNS_HAVE_FIXED_SLOTS = false };
#endif

struct __attribute__((packed)) native_frame {
  word address;
  uint32_t slot;  // where that lay, in bytes above the stack's `top`
};

struct native_stack {
  word top;  // the address of the frame that the stack starts with
  uint32_t id, depth;
  bool is_brief;
  struct native_frame frames[MAX_NATIVE_FRAMES];
};

bool are_stacks_brief(void);
void take_native_stack(struct native_stack *, bool may_be_brief);  // its `top` must be set
