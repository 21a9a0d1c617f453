// Decides which buffers get a slot, and which slots are kept for reuse. Mapping costs some hundred
// times as much as a launch, so a training step must find its slots in the cache.
#include "guard.h"

enum {
  EXACT_CLASSES = 16,
  CLASSES_PER_DOUBLING = 8,
  SLOTS_TRIED = 4,
  SITES = 4096,
  MANY_AT_A_SITE = 256
};
// In nanoseconds. The GPU is waited for only if its memory has run out, or if a launch is given a
// freed buffer. That loses little, since the GPU is doing the program's work meanwhile.
enum { FULL_GPU_PATIENCE = 200000000, STALE_POINTER_PATIENCE = 50000000 };
enum { MOST_CHARGED_WAIT = 2000000, USUAL_REMAPPING = 200000, REMAPPING_FACTOR = 3 };

static word lives;
static uint32_t live_at_site[SITES];

// In pages: how far apart the size classes are at this size.
static word class_step(word pages) {
  return pages < EXACT_CLASSES ? 1 : (1ull << (63 - __builtin_clzll(pages))) / CLASSES_PER_DOUBLING;
}

static unsigned class_of(const struct arena *arena, word bytes) {
  word pages = bytes / arena->page, step = class_step(pages);
  return LEAST(pages / step + CLASSES_PER_DOUBLING * __builtin_ctzll(step), SIZE_CLASSES - 1);
}

static struct list *cache_list(const struct slot *slot) {
  struct arena *arena = slot->arena;
  return slot->unmapping ? &arena->to_unmap : &arena->by_size[class_of(arena, slot->bytes)];
}

static void cache(struct slot *slot) {
  struct arena *arena = slot->arena;
  list_append(&arena->by_age, &slot->by_age);
  list_append(cache_list(slot), &slot->by_size);
  arena->cached += slot->bytes;
}

static struct slot *uncache(struct slot *slot) {
  struct arena *arena = slot->arena;
  list_remove(&arena->by_age, &slot->by_age);
  list_remove(cache_list(slot), &slot->by_size);
  arena->cached -= slot->bytes;
  return slot;
}

static void allow_reuse(struct slot *slot) {
  list_remove(cache_list(slot), &slot->by_size);
  slot->unmapping = NULL;
  list_append(cache_list(slot), &slot->by_size);
}

// The newest is still in the GPU's caches, and the oldest is the likeliest to be out of use.
static struct slot *take_cached(struct arena *arena, word least, word most, word clear) {
  for (unsigned class = class_of(arena, least); class <= class_of(arena, most); ++class) {
    struct link *from_newest = arena->by_size[class].newest;
    struct link *from_oldest = arena->by_size[class].oldest;
    for (int tries = 0; from_newest && tries < SLOTS_TRIED; ++tries) {
      struct slot *newer = ITEM(from_newest, struct slot, by_size);
      struct slot *older = ITEM(from_oldest, struct slot, by_size);
      if (newer->bytes >= least && newer->epoch <= clear) return uncache(newer);
      if (older->bytes >= least && older->epoch <= clear) return uncache(older);
      from_newest = from_newest->older;
      from_oldest = from_oldest->newer;
    }
  }
  return NULL;
}

static bool evict_oldest(struct arena *arena, word patience) {
  struct slot *slot = ITEM(arena->by_age.oldest, struct slot, by_age);
  // Asking whether the GPU is done with it would spoil a capture.
  if (!slot || is_any_capture_open() || !await_epoch(slot->epoch, patience)) return false;
  destroy_slot(uncache(slot));
  return true;
}

bool empty_cache(struct arena *arena) {
  word before = arena->cached;
  while (evict_oldest(arena, LAST_PATIENCE)) continue;
  return arena->cached < before;
}

// The most that the slots may hold, in use and cached.
static word limit_of(const struct arena *arena, word size, word needed) {
  word live = MOST(arena->peak_live, arena->live + size);
  word pages = MOST(arena->peak_needed, arena->needed + needed);
  return MOST(live + live / 5 + 1792 * MIB, pages + pages / 10 + 256 * MIB);
}

static uint32_t *live_at(const struct origin *origin) {
  return &live_at_site[mix(origin->native_stack, origin->python_stack) % SITES];
}

// A small buffer wastes most of a page, so their total is limited. The limit is lower for a site
// that has hundreds of them, and there is none for a site's first.
static bool wastes_too_much(const struct arena *arena, const struct call *call,
                            struct request request) {
  word waste = arena->needed - arena->live, most = arena->capacity / 8;
  if (!*live_at(&call->origin)) return false;
  if (*live_at(&call->origin) >= MANY_AT_A_SITE)
    most = LEAST(most, 1792 * MIB + arena->peak_live / 8);
  return request.size <= arena->page / 2 && waste > most;
}

// The last of the GPU's memory is left to the driver, and to other processes.
static bool has_room(struct arena *arena, word bytes) {
  word available = 0, total = 0, wanted = bytes + arena->capacity / 32;
  if (ASK_DRIVER(cuMemGetInfo_v2, (word *, word *), &available, &total)) return false;
  if (available + arena->cached < wanted) return false;
  for (word kept = available + arena->cached - wanted; arena->cached > kept;)
    if (!evict_oldest(arena, FULL_GPU_PATIENCE)) return false;
  return true;
}

static struct slot *find_slot(struct arena *arena, struct request request, word needed,
                              const struct stream *behind) {
  word clear = arena->cached ? last_clear_epoch(behind) : 0;
  // A slot that is larger than its buffer wastes memory, so that is only for a GPU with plenty.
  bool may_round_up = request.is_pooled && arena->held + needed < arena->capacity / 2;
  struct slot *slot = take_cached(arena, needed, needed + (may_round_up ? needed / 4 : 0), clear);
  if (slot) return slot;
  word bytes =
      may_round_up ? ROUND_UP(needed, class_step(needed / arena->page) * arena->page) : needed;
  word limit = limit_of(arena, request.size, needed);
  if (arena->held + arena->cached + bytes > limit) {
    FOR_EACH(struct slot, kept, &arena->to_unmap, by_size) allow_reuse(kept);
    slot = take_cached(arena, needed, may_round_up ? 2 * needed + 2 * arena->page : needed, clear);
  }
  if (slot) return slot;
  while (arena->held + arena->cached + bytes > limit && evict_oldest(arena, 0)) continue;
  return has_room(arena, bytes) ? new_slot(arena, bytes, 0) : NULL;
}

static void count_bytes(struct slot *slot, int sign) {
  struct arena *arena = slot->arena;
  if (slot->slab) return;
  arena->live += sign * slot->size;
  arena->needed += sign * ROUND_UP(slot->size, arena->page);
  arena->held += sign * slot->bytes;
  arena->peak_live = MOST(arena->peak_live, arena->live);
  arena->peak_needed = MOST(arena->peak_needed, arena->needed);
}

static void count_owner(struct slot *slot, int sign) {
  struct arena *arena = slot->arena;
  arena->ordered += slot->is_ordered ? sign * slot->size : 0;
  arena->peak_ordered = MOST(arena->peak_ordered, arena->ordered);
  *live_at(&slot->made) += sign;
}

// The stream in which a slot may still be in use, since the new buffer's work will come behind it.
// A plain allocation gets none: the program may give it to anything at once, even another process.
static const struct stream *reusing_stream(const struct arena *arena, struct request request) {
  if (has_seen_unknown_call()) return NULL;  // such a call cannot be made to wait
  if (request.stream) return request.stream;
  return request.is_pooled ? busiest_stream(arena) : NULL;
}

void hand_out(struct slot *slot, struct call *call) {
  *call->memory.address_out = slot->address;
  call->memory.address = slot->address;
  call->memory.size = slot->size;
  slot->buffer.is_guarded_at_front = counts->at_front;
  place_buffer(&slot->buffer, call, slot->arena->device);
}

static struct slot *slot_with_pages(struct arena *arena, struct request request) {
  const struct stream *behind = reusing_stream(arena, request);
  struct slot *slot = find_slot(arena, request, ROUND_UP(request.size, arena->page), behind);
  if (!slot) return NULL;
  if (!slot->start && !map_slot(slot)) {
    destroy_slot(slot);
    return NULL;
  }
  // The program itself must order other streams behind a stream-ordered allocation.
  if (behind && !request.stream) reuse_behind(behind, slot->epoch);
  word padded = ROUND_UP(request.size, MOST(request.alignment, arena->least_alignment));
  slot->address = counts->at_front ? slot->start : slot->start + slot->bytes - padded;
  return slot;
}

static struct slot *slot_in_slab(struct arena *arena, struct request request) {
  bool fits = !needs_new_slab(arena, request) ||
              (may_add_slab(arena) && has_room(arena, arena->page) && add_slab(arena));
  return fits ? pack(arena, request) : NULL;
}

static struct list *live_list(const struct slot *slot) {
  return slot->slab ? &slot->arena->cells : &slot->arena->in_use;
}

struct slot *allocate_slot(struct arena *arena, const struct call *call, struct request request) {
  if (request.size > arena->capacity) return NULL;
  struct slot *slot = wastes_too_much(arena, call, request) ? slot_in_slab(arena, request)
                                                            : slot_with_pages(arena, request);
  if (!slot) return NULL;
  slot->size = request.size;
  slot->life = ++lives;
  slot->made = call->origin;
  slot->is_pooled = request.is_pooled;
  slot->is_ordered = request.stream != NULL;
  slot->syncs_copies = false;
  slot->redzone = (struct redzone){0};
  list_append(live_list(slot), &slot->by_age);
  count_bytes(slot, 1);
  count_owner(slot, 1);
  offer_redzone(slot, call);
  return slot;
}

// ---- Unmapping, so that a stale pointer traps. It must come after the work that was queued.

static void offer_unmapping(struct slot *slot, const struct call *call) {
  const struct origin *origin = &call->origin;
  word key = mix(site_key(UNMAPPING, &slot->made), origin->python_stack);
  slot->unmapping = afford(UNMAPPING, slot->is_pooled, is_novel(call, key), origin->time);
  charge(slot->unmapping, USUAL_REMAPPING);
}

static bool unmap_if_done(struct slot *slot, word patience) {
  if (!await_epoch(slot->epoch, patience)) return false;
  word start = time_now();
  unmap_slot(slot);
  slot->epoch = 0;
  ++counts->unmapped;
  charge(slot->unmapping, REMAPPING_FACTOR * (time_now() - start) - USUAL_REMAPPING);
  allow_reuse(slot);
  return true;
}

// PyTorch's own kernels carry stale words in their structs, so those prove nothing.
static void unmap_given(const struct call *launch) {
  word arguments[MAX_ARGUMENT_BYTES / sizeof(word)];
  if (calling_library(launch->origin.native_stack) == PYTORCH) return;
  for (size_t i = peek_arguments(launch, arguments) / sizeof(word); i--;) {
    struct slot *slot = slot_around(arguments[i]);
    struct account *account = slot ? slot->unmapping : NULL;
    if (!account) continue;
    word start = time_now();
    bool is_done = unmap_if_done(slot, STALE_POINTER_PATIENCE);
    charge(account, is_done ? LEAST(time_now() - start, MOST_CHARGED_WAIT) : time_now() - start);
    if (!is_done) allow_reuse(slot);
  }
}

void unmap_freed(struct arena *arena, const struct call *launch) {
  if (is_any_capture_open()) return;
  FOR_EACH(struct slot, slot, &arena->to_unmap, by_size)
    if (!unmap_if_done(slot, 0)) break;
  if (arena->to_unmap.oldest && launch && launch->kind == CALL_LAUNCH) unmap_given(launch);
}

// ---- Frees

static void end_life(struct slot *slot, const struct call *call) {
  list_remove(live_list(slot), &slot->by_age);
  withdraw_redzone(slot);
  if (!slot->is_moved) count_bytes(slot, -1);
  count_owner(slot, -1);
  slot->life = 0;
  end_placed_buffer(&slot->buffer, &call->origin);
}

// Another process may still have such pages, or they are the host's or a slab's, or a graph has
// their address.
static bool is_reusable(const struct slot *slot) {
  return !slot->is_shared && !slot->is_moved && !slot->is_slab && !slot->referent;
}

// An epoch needs events, which would become part of a capture, and which miss unseen work.
static bool can_start_epoch(const struct arena *arena) {
  return !is_any_capture_open() && !arena->unseen_work;
}

void release_deferred(struct arena *arena) {
  if (!arena->deferred.oldest || !can_start_epoch(arena)) return;
  word epoch = 0;
  FOR_EACH(struct slot, slot, &arena->deferred, by_age) {
    if (slot->epoch == NO_EPOCH_YET) {
      if (!epoch) epoch = start_epoch(arena);
      slot->epoch = epoch;
    }
    if (!is_reusable(slot) && !await_epoch(slot->epoch, 0)) continue;
    list_remove(&arena->deferred, &slot->by_age);
    counts->unmapped += !is_reusable(slot) && !slot->is_slab;
    if (is_reusable(slot)) cache(slot);
    else destroy_slot(slot);
  }
}

// A replay is about to use a stale pointer, and can trap only once the work before the free is
// done.
void unmap_stale_slots(void) {
  FOR_EACH_ARENA(arena) {
    release_deferred(arena);
    FOR_EACH(struct slot, slot, &arena->deferred, by_age)
      if (slot->referent && slot->epoch != NO_EPOCH_YET && is_in_a_graph(slot->referent))
        await_epoch(slot->epoch, LAST_PATIENCE);
    release_deferred(arena);
  }
}

void free_slot(struct slot *slot, const struct call *call, bool is_idle) {
  struct arena *arena = slot->arena;
  if (!is_any_capture_open() && !slot->slab) check_at_free(slot, call, is_idle);
  if (!slot->slab) slot->referent = watch_referent(&slot->buffer);
  end_life(slot, call);
  if (slot->slab) {
    free_cell(slot, call);
    return release_deferred(arena);
  }
  if (!can_start_epoch(arena)) return defer(slot);
  bool is_unused = is_idle && !has_unread_probes(arena) && is_only_context(arena);
  slot->epoch = is_unused ? 0 : start_epoch(arena);
  if (is_reusable(slot)) {
    offer_unmapping(slot, call);
    cache(slot);
    if (slot->unmapping) unmap_freed(arena, NULL);
  } else {
    list_append(&arena->deferred, &slot->by_age);
  }
  release_deferred(arena);
}

static bool is_small(const struct slot *slot) { return slot->size <= slot->arena->page / 2; }

// The driver too gives whole pages to a buffer that is not small.
static word spare_in(const struct slot *slot) {
  if (slot->is_moved) return 0;
  if (slot->is_slab) return slot->bytes - slot->occupied;
  return slot->bytes - (is_small(slot) ? slot->size : ROUND_UP(slot->size, slot->arena->page));
}

// What the program would have had left without the guard.
word spare_bytes(const struct arena *arena) {
  word spare = arena->cached;
  FOR_EACH(struct slot, slot, &arena->in_use, by_age) spare += spare_in(slot);
  FOR_EACH(struct slot, slab, &arena->slabs, by_age) spare += spare_in(slab);
  FOR_EACH(struct slot, slot, &arena->deferred, by_age) spare += slot->bytes;
  return spare;
}

// The last resort when memory runs out: a live buffer cannot change its address, but it can change
// its pages. No other thread may be giving the GPU work.
bool take_back_spare(struct arena *arena, word wanted) {
  word before = arena->held;
  if (is_any_capture_open()) return false;
  enter_context(arena->context);
  bool is_idle = !ASK_DRIVER(cuCtxSynchronize, (void));
  check_all_redzones(arena);
  // Small buffers go last, since they are slow on the host.
  for (int small = 0; small < 2 && is_idle; ++small)
    FOR_EACH(struct slot, slot, &arena->in_use, by_age) {
      if (before - arena->held >= wanted) break;
      if (slot->is_shared || is_small(slot) != small || !spare_in(slot)) continue;
      count_bytes(slot, -1);
      slot->is_moved = replace_pages(slot, small);
      withdraw_redzone(slot);
      slot->redzone.stream = 0;
      if (!slot->is_moved) count_bytes(slot, 1);
    }
  word gained = before - arena->held;
  FOR_EACH(struct slot, slab, &arena->slabs, by_age) {
    if (!is_idle || gained >= wanted || slab->is_shared || slab->is_moved) continue;
    slab->is_moved = replace_pages(slab, true);
    if (slab->is_moved) gained += slab->bytes;
  }
  ASK_DRIVER(cuCtxSynchronize, (void));
  leave_context();
  return gained > 0;
}

// Such pages belong to the device, so the end of their context would not free them.
void empty_arena(struct arena *arena, const struct call *call) {
  FOR_EACH(struct slot, slot, &arena->in_use, by_age) {
    end_life(slot, call);
    destroy_slot(slot);
  }
  FOR_EACH(struct slot, slot, &arena->cells, by_age) end_life(slot, call);
  FOR_EACH(struct slot, slab, &arena->slabs, by_age) destroy_slot(slab);
  FOR_EACH(struct slot, slot, &arena->by_age, by_age) destroy_slot(uncache(slot));
  FOR_EACH(struct slot, slot, &arena->deferred, by_age) destroy_slot(slot);
}
