// Takes over the program's allocations and frees.
#include "guard.h"

struct guard_settings settings;

// ---- Allocations

struct owner {
  bool is_left_alone, is_pooled;
  word alignment;
};

static struct owner owner_of(const struct call *call) {
  switch (calling_library(call->origin.native_stack)) {
    case PYTORCH_POOL:
    case CUPY_POOL:
      return (struct owner){.is_pooled = true};
    // These check every pointer's alignment.
    case XLA:
    case TENSORFLOW:
      return (struct owner){.is_pooled = true, .alignment = PROMISED_ALIGNMENT};
    // These ask the driver about their memory in ways that we cannot follow, or read past its end.
    case CUBLAS:
    case CUDNN:
    case OTHER_MATH:
    case NCCL:
    case OTHER_VENDOR:
      return (struct owner){.is_left_alone = true};
    default:
      return (struct owner){0};
  }
}

// A pool that the program has set up has properties that a slot lacks.
static bool uses_default_pool(const struct memory_call *memory, const struct arena *arena,
                              struct owner owner) {
  word usual = 0;
  if (has_own_pool()) return false;
  if (!memory->pool || owner.is_pooled) return true;
  ASK_DRIVER(cuDeviceGetDefaultMemPool, (word *, int), &usual, arena->device);
  return memory->pool == usual;
}

// False for a shape that the driver would refuse.
static bool size_pitched(const struct memory_call *memory, const struct arena *arena,
                         struct request *request) {
  bool has_valid_element = memory->element == 4 || memory->element == 8 || memory->element == 16;
  if (!memory->pitch_out || !has_valid_element || memory->width >= 2048 * MIB) return false;
  request->alignment = arena->texture_alignment;
  word pitch = ROUND_UP(memory->width, request->alignment);
  return !__builtin_mul_overflow(pitch, memory->rows, &request->size);
}

static struct slot *allocate_in(struct arena *arena, struct call *call, struct owner owner) {
  const struct memory_call *memory = &call->memory;
  struct request request = {
      .size = memory->size,
      .alignment = owner.alignment,
      .stream = call->stream,
      .is_pooled = (owner.is_pooled && settings.pools_are_off) || call->stream,
  };
  if (request.stream && !uses_default_pool(memory, arena, owner)) return NULL;
  if (memory->rows && !size_pitched(memory, arena, &request)) return NULL;
  if (!request.size) return NULL;
  // Stream-ordered memory belongs to its stream's device, whichever is current.
  bool must_enter = request.stream && arena->context != current_context();
  if (must_enter && !enter_context(arena->context)) return NULL;
  struct slot *slot = allocate_slot(arena, call, request);
  if (must_enter) leave_context();
  return slot;
}

static struct arena *arena_of_allocation(const struct call *call) {
  if (is_any_capture_open() && !call->memory.is_allowed_in_capture) return NULL;
  struct arena *current = current_arena();
  if (!call->stream || (current && current->device == call->stream->device)) return current;
  return arena_for(call->stream->context);
}

bool serve_allocation(struct call *call) {
  struct memory_call *memory = &call->memory;
  if (memory->kind != MEMORY_DEVICE || !memory->address_out) return false;
  struct owner owner = owner_of(call);
  if (owner.is_left_alone || (call->origin.stream && !stream_of(call))) return false;
  lock_guard();
  open_counts(settings.at_front);
  struct arena *arena = arena_of_allocation(call);
  struct slot *slot = arena && arena->page ? allocate_in(arena, call, owner) : NULL;
  if (slot) {
    if (memory->pitch_out) *memory->pitch_out = slot->size / memory->rows;
    count_allocation(call, slot->slab ? PACKED : GUARDED);
    hand_out(slot, call);
  }
  unlock_guard();
  return slot != NULL;
}

bool serve_import(struct call *call) {
  const struct memory_call *memory = &call->memory;
  if (!memory->ipc_handle || !memory->address_out || !is_guard_handle(memory->ipc_handle))
    return false;
  call->result = import_buffer(call);
  return true;
}

// ---- Frees

// Only the driver knows whether the open captures forbid a free.
static int try_another_free(void) {
  word scratch;
  int result = ASK_DRIVER(cuMemAlloc_v2, (word *, word), &scratch, 1);
  return result ? result : ASK_DRIVER(cuMemFree_v2, (word), scratch);
}

static bool is_valid_free(const struct slot *slot, const struct call *call) {
  bool is_close = call->memory.kind == MEMORY_IMPORTED;
  if (!slot->life || slot->address != call->memory.address) return false;
  if (is_close != (slot->opens > 0)) return false;
  return !call->stream || !is_captured(call->stream);
}

static int free_or_close(struct slot *slot, struct call *call) {
  struct arena *arena = slot->arena;
  word life = slot->life;
  if (!is_valid_free(slot, call)) return RESULT_INVALID_VALUE;
  if (slot->opens > 1) {
    --slot->opens;
    return RESULT_SUCCESS;
  }
  // A program may count on cudaFree to wait for the GPU, except for stream-ordered memory.
  bool waits = !call->origin.stream && !slot->is_pooled;
  int result = RESULT_SUCCESS;
  if (waits) result = is_any_capture_open() ? try_another_free() : synchronize_arena(arena, call);
  if (result) return result;
  if (slot->life != life) return RESULT_INVALID_VALUE;  // another thread has freed it meanwhile
  if (slot->opens) {
    remove_import(slot, call);
    return RESULT_SUCCESS;
  }
  ++counts->frees;
  bool was_idle = !call->origin.stream && has_stayed_idle(arena);
  free_slot(slot, call, waits || was_idle);
  return RESULT_SUCCESS;
}

bool serve_free(struct call *call) {
  struct memory_call *memory = &call->memory;
  if (memory->kind != MEMORY_DEVICE && memory->kind != MEMORY_IMPORTED) return false;
  stream_of(call);
  lock_guard();
  struct slot *slot = slot_around(memory->address);
  if (slot) call->result = free_or_close(slot, call);
  unlock_guard();
  memory->is_placed = slot != NULL;
  return memory->is_placed;
}

// Counts what the driver has served.
void count_unguarded(struct call *call) {
  const struct memory_call *memory = &call->memory;
  bool is_free = call->kind == CALL_FREE;
  bool is_counted = is_free ? memory->kind == MEMORY_DEVICE && memory->address
                            : memory->size && (memory->kind == MEMORY_DEVICE ||
                                               memory->kind == MEMORY_MANAGED ||
                                               memory->kind == MEMORY_MAPPED ||
                                               memory->kind == MEMORY_GRAPH);
  if (call->result || memory->is_placed || !is_counted) return;
  // With --keep-pools, the user has accepted that a pool's memory goes unchecked.
  struct owner owner = owner_of(call);
  if (owner.is_left_alone || (!is_free && owner.is_pooled && !settings.pools_are_off)) return;
  bool is_in_graph = stream_of(call) && is_captured(call->stream);
  lock_guard();
  open_counts(settings.at_front);
  if (!is_in_graph && is_free) ++counts->frees;
  if (!is_in_graph && !is_free) count_allocation(call, UNGUARDED);
  unlock_guard();
}
