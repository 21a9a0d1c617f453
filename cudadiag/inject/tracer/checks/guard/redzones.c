// Finds writes that miss a buffer but stay inside its pages. The redzones on both sides are filled
// with a pattern, and a probe copies them to the host behind a launch, so that nothing has to wait.
#include "guard.h"

#include <stdlib.h>
#include <string.h>

enum { PATTERN = 0xA5, REDZONE_BYTES = 1024, PROBES = 128 };
enum { KEPT_ARGUMENT_BYTES = 512, NOTES_PER_SITE = 8, CHECKED_AT_THE_END = 4096 };
// The GPU's time for a probe cannot be measured from here, and is about the host's again.
enum { COST_FACTOR = 2 };

struct redzone_copies {
  unsigned char before[REDZONE_BYTES], after[REDZONE_BYTES];
};

struct probe {
  void *event;
  struct slot *slot;  // null if it only tells that redzones have been filled
  word address, size, before, after;
  bool is_packed;
  word clean, found;  // any corruption was done between these two calls
  struct origin made;
  // The history may have overwritten the launch by the end of the run.
  struct call_record launch;
  struct launch_details details;
  unsigned byte_count;
  unsigned char bytes[KEPT_ARGUMENT_BYTES];
};

struct probes {
  word read, queued;
  word newest_stream;  // the serial of the one in which the last was queued
  struct probe ring[PROBES];
  struct redzone_copies *copies;  // pinned; one for each probe
};

static word latest_launch;
static word cells_since_launch;  // these count as checked, since no kernel can have touched them
static bool serves_a_pool;
// It paid for the fills ahead of this thread's launch, and so pays for the checks behind it.
static __thread struct account *filling_account;

static word room_before(const struct slot *slot) {
  return LEAST(slot->address - slot->start, REDZONE_BYTES);
}

static word room_after(const struct slot *slot) {
  return LEAST(slot->start + slot->bytes - slot->address - slot->size, REDZONE_BYTES);
}

static void charge_since(struct account *account, word start) {
  charge(account, COST_FACTOR * (time_now() - start));
}

// ---- Reading probes

static void note_corruption(const struct probe *probe, word first, word last) {
  const struct slot *slot = probe->slot;
  struct corruption record = {probe->address, probe->size,  first,      last,
                              probe->clean,   probe->found, .made = probe->made};
  // A later launch in another stream may have run before this probe.
  if (slot->made.sequence == probe->made.sequence && slot->redzone.in_many_streams)
    record.found = MOST(probe->found, slot->redzone.checked);
  bool is_before = first < probe->address;
  if (probe->is_packed && is_before) record.border = probe->address - probe->before;
  else if (probe->is_packed) record.border = probe->address + probe->size + probe->after;
  word site = mix(site_key(RECORD_CORRUPTION, &probe->made), is_before);
  lock_trace();
  if (is_new_key(mix(mix(UNIQUE_SALT, probe->made.sequence), is_before)) &&
      (*table_entry(site))++ < NOTES_PER_SITE) {
    write_note(RECORD_CORRUPTION, &record, sizeof record, NULL, 0);
    if (probe->launch.origin.sequence)
      note_call(&probe->launch, &probe->details, sizeof probe->details, probe->bytes,
                probe->byte_count);
  }
  unlock_trace();
}

static void inspect(const struct probe *probe, const unsigned char *copy, word start, word size) {
  if (!size || (copy[0] == PATTERN && !memcmp(copy, copy + 1, size - 1))) return;
  word first = 0, last = size - 1;
  while (copy[first] == PATTERN) ++first;
  while (copy[last] == PATTERN) --last;
  note_corruption(probe, start + first, start + last);
}

static bool read_oldest(struct probes *probes, word patience) {
  const struct probe *probe = &probes->ring[probes->read % PROBES];
  if (probes->read == probes->queued || !await_event(probe->event, patience)) return false;
  const struct redzone_copies *copies = &probes->copies[probes->read++ % PROBES];
  if (!probe->slot) return true;
  inspect(probe, copies->before, probe->address - probe->before, probe->before);
  // A neighbour's overflow that has crossed one redzone may go on into the other.
  bool is_crossed = probe->is_packed && copies->before[0] != PATTERN &&
                    copies->before[probe->before - 1] != PATTERN;
  if (!is_crossed) inspect(probe, copies->after, probe->address + probe->size, probe->after);
  return true;
}

void read_probes(struct arena *arena, word patience) {
  while (arena->probes && !is_any_capture_open() && read_oldest(arena->probes, patience)) continue;
}

bool has_unread_probes(const struct arena *arena) {
  return arena->probes && arena->probes->read != arena->probes->queued;
}

// ---- Queueing probes. The arena's context must be current.

static struct probes *new_probes(void) {
  struct probes *probes = calloc(1, sizeof *probes);
  if (probes && !ASK_DRIVER(cuMemHostAlloc, (void *, word, unsigned), &probes->copies,
                            PROBES * sizeof *probes->copies, HOST_PORTABLE))
    return probes;
  free(probes);
  return NULL;
}

// Null if the ring is full.
static struct probe *next_probe(struct arena *arena, word patience) {
  if (!arena->probes) arena->probes = new_probes();
  struct probes *probes = arena->probes;
  if (!probes) return NULL;
  if (probes->queued - probes->read == PROBES && !read_oldest(probes, patience)) return NULL;
  struct probe *probe = &probes->ring[probes->queued % PROBES];
  if (!probe->event &&
      ASK_DRIVER(cuEventCreate, (void **, unsigned), &probe->event, EVENT_DISABLE_TIMING))
    return NULL;
  probe->slot = NULL;
  return probe;
}

static bool queue(struct arena *arena, struct probe *probe, const struct stream *stream) {
  if (ASK_DRIVER(cuEventRecord, (void *, word), probe->event, stream->handle)) return false;
  ++arena->probes->queued;
  arena->probes->newest_stream = stream->serial;
  return true;
}

static int set_pattern(word start, word size, const struct stream *stream) {
  if (!size) return RESULT_SUCCESS;
  return ASK_DRIVER(cuMemsetD8Async, (word, unsigned char, word, word), start, PATTERN, size,
                    stream->handle);
}

static int fetch(void *into, word start, word size, const struct stream *stream) {
  if (!size) return RESULT_SUCCESS;
  return ASK_DRIVER(cuMemcpyDtoHAsync_v2, (void *, word, word, word), into, start, size,
                    stream->handle);
}

// ---- Filling

static bool fill(struct slot *slot, const struct stream *stream) {
  if (set_pattern(slot->address - room_before(slot), room_before(slot), stream) ||
      set_pattern(slot->address + slot->size, room_after(slot), stream))
    return false;
  slot->redzone = (struct redzone){.stream = stream->serial,
                                   .probe = slot->arena->probes->queued + 1,
                                   .checked = slot->made.sequence};
  counts->with_redzones += !slot->slab;
  return true;
}

void offer_redzone(struct slot *slot, const struct call *allocation) {
  struct stream *stream = allocation->stream;
  serves_a_pool |= slot->is_pooled;
  cells_since_launch += slot->slab != NULL;
  counts->packed_checked += slot->slab != NULL;
  if (slot->size == slot->bytes) {
    ++counts->with_redzones;  // it needs none, since both of its edges trap
    return;
  }
  word key = mix(site_key(REDZONES, &slot->made), slot->size);
  bool is_new = is_novel(allocation, key);
  struct account *account = afford(REDZONES, slot->is_pooled, is_new, slot->made.time);
  // A cell has no other protection, so it gets its redzones whatever they cost.
  if (!account && !slot->slab) return;
  // A plain allocation has no stream in which they could be filled now.
  if (!stream || slot->slab) {
    slot->filling = account;
    slot->is_unfilled = true;
    list_append(&slot->arena->unfilled, &slot->by_filling);
    return;
  }
  word start = time_now();
  struct probe *probe = next_probe(slot->arena, 0);
  if (probe && fill(slot, stream) && !queue(slot->arena, probe, stream)) slot->redzone.stream = 0;
  note_work(stream);
  charge_since(account, start);
}

void withdraw_redzone(struct slot *slot) {
  if (slot->is_unfilled) list_remove(&slot->arena->unfilled, &slot->by_filling);
  slot->is_unfilled = false;
}

// The arena of a launch's stream, if its context is the current one.
static struct arena *arena_of_launch(const struct call *launch) {
  struct arena *arena = is_any_capture_open() ? NULL : current_arena();
  return arena && arena->page && arena->device == launch->stream->device ? arena : NULL;
}

// The GPU may be far behind. With the ring full, the newest probe moves on behind the fills.
static struct probe *probe_for_fills(struct arena *arena, const struct stream *stream) {
  struct probe *probe = next_probe(arena, 0);
  struct probes *probes = arena->probes;
  if (probe || !probes || probes->queued - probes->read < PROBES) return probe;
  return probes->newest_stream == stream->serial ? &probes->ring[--probes->queued % PROBES] : NULL;
}

void fill_redzones(const struct call *launch) {
  word launch_before = latest_launch;
  latest_launch = MOST(latest_launch, launch->origin.sequence);
  counts->packed_checked -= LEAST(cells_since_launch, counts->packed_checked);
  cells_since_launch = 0;
  filling_account = NULL;
  bool has_any = false;
  FOR_EACH_ARENA(arena) has_any |= arena->unfilled.oldest != NULL;
  struct arena *arena = has_any ? arena_of_launch(launch) : NULL;
  struct probe *probe = NULL;
  if (arena && arena->unfilled.oldest) probe = probe_for_fills(arena, launch->stream);
  if (!probe) return;
  word start = time_now();
  FOR_EACH(struct slot, slot, &arena->unfilled, by_filling) {
    withdraw_redzone(slot);
    if (fill(slot, launch->stream) && slot->filling) filling_account = slot->filling;
    slot->redzone.is_late = slot->made.sequence < launch_before;
  }
  queue(arena, probe, launch->stream);
  note_work(launch->stream);
  charge_since(filling_account, start);
}

// ---- Checking

static struct probe *check(struct slot *slot, const struct stream *stream, word found,
                           word patience) {
  struct arena *arena = slot->arena;
  if (slot->redzone.stream != stream->serial) {
    slot->redzone.in_many_streams |= found != latest_launch + 1;
    read_probes(arena, patience);
    if (arena->probes->read < slot->redzone.probe) return NULL;  // it may not be filled yet
  }
  struct probe *probe = next_probe(arena, patience);
  if (!probe) return NULL;
  struct redzone_copies *copies = &arena->probes->copies[probe - arena->probes->ring];
  probe->before = room_before(slot);
  probe->after = room_after(slot);
  if (fetch(copies->before, slot->address - probe->before, probe->before, stream) ||
      fetch(copies->after, slot->address + slot->size, probe->after, stream) ||
      !queue(arena, probe, stream))
    return NULL;
  probe->slot = slot;
  probe->made = slot->made;
  probe->is_packed = slot->slab != NULL;
  probe->address = slot->address;
  probe->size = slot->size;
  probe->clean = slot->redzone.checked;
  probe->found = found;
  probe->launch.origin.sequence = 0;
  slot->redzone.checked = found;
  return probe;
}

static void keep_launch(struct probe *probe, const struct call *launch) {
  probe->launch = (struct call_record){launch->origin, launch->subject};
  probe->details = launch->launch.given;
  probe->byte_count = LEAST(launch->byte_count, sizeof probe->bytes);
  memcpy(probe->bytes, launch->bytes, probe->byte_count);
}

// Checks the buffers that the launch was given.
void check_redzones(const struct call *launch) {
  const struct origin *origin = &launch->origin;
  if (!(counts->with_redzones || counts->packed) || !launch->byte_count || is_any_capture_open())
    return;
  word key = mix(site_key(RECORD_CALL, origin), launch->launch.given.shape.grid[0]);
  bool is_new = is_novel(launch, key);
  struct account *account = afford(REDZONES, serves_a_pool, is_new, origin->time);
  if (!account) account = filling_account;
  struct arena *arena = account || counts->packed ? arena_of_launch(launch) : NULL;
  if (!arena || !arena->probes) return;
  word start = time_now();
  struct pointer_argument pointer = {0};
  while (next_pointer_argument(launch, &pointer)) {
    struct slot *slot = slot_of(pointer.buffer);
    if (!slot || slot->arena != arena || !slot->redzone.stream) continue;
    if (slot->redzone.checked >= origin->sequence) continue;
    // With no time left, a cell is still checked behind its first launch and behind a new line's,
    // so that the launch that only initialized it is no suspect.
    bool is_first = slot->redzone.checked == slot->made.sequence;
    if (!account && !(slot->slab && (is_first || is_new))) continue;
    struct probe *probe = check(slot, launch->stream, origin->sequence, 0);
    if (probe) keep_launch(probe, launch);
  }
  charge_since(account, start);
}

static bool is_unchecked(const struct slot *slot) {
  return slot->redzone.stream && slot->redzone.checked < latest_launch;
}

static struct stream *stream_for_free(const struct arena *arena, const struct call *call) {
  if (call->stream && call->stream->device == arena->device) return call->stream;
  struct stream *busiest = busiest_stream(arena);
  return busiest ? busiest : find_stream(STREAM_LEGACY, arena->context);
}

// A cell counts once all that a kernel may have written beside it is sure to be seen.
static void count_final_check(struct slot *slot) {
  struct redzone *redzone = &slot->redzone;
  if (!slot->slab || !redzone->stream || redzone->is_late || redzone->is_counted) return;
  redzone->is_counted = true;
  ++counts->packed_checked;
}

// A kernel may have reached the buffer through a pointer that was no argument of its own.
bool check_at_free(struct slot *slot, const struct call *call, bool is_idle) {
  struct arena *arena = slot->arena;
  struct stream *stream = is_unchecked(slot) ? stream_for_free(arena, call) : NULL;
  if (stream) {
    word start = time_now();
    enter_context(arena->context);
    check(slot, stream, latest_launch + 1, is_idle ? LAST_PATIENCE : 0);
    if (is_idle) read_probes(arena, LAST_PATIENCE);
    leave_context();
    note_work(stream);
    charge_since(afford(REDZONES, slot->is_pooled, true, start), start);
  }
  if (is_unchecked(slot)) return false;
  if (slot->slab && slot->made.sequence > latest_launch && cells_since_launch) --cells_since_launch;
  count_final_check(slot);
  return true;
}

// From the newest. False if the GPU does not respond.
static bool check_each(const struct list *slots, const struct stream *stream, word most) {
  for (struct link *link = slots->newest; link && most; link = link->older) {
    struct slot *slot = ITEM(link, struct slot, by_age);
    most -= is_unchecked(slot);
    if (is_unchecked(slot) && !check(slot, stream, latest_launch + 1, LAST_PATIENCE)) return false;
    count_final_check(slot);
  }
  return true;
}

void check_all_redzones(struct arena *arena) {
  if (!arena->probes || is_any_capture_open()) return;
  const struct stream *stream = find_stream(STREAM_LEGACY, arena->context);
  enter_context(arena->context);
  read_probes(arena, LAST_PATIENCE);
  bool gpu_responds = stream && !has_unread_probes(arena) &&
                      check_each(&arena->in_use, stream, CHECKED_AT_THE_END) &&
                      check_each(&arena->cells, stream, UINT64_MAX) &&
                      check_each(&arena->freed_cells, stream, UINT64_MAX);
  if (gpu_responds) read_probes(arena, LAST_PATIENCE);
  leave_context();
}

void forget_probes(struct arena *arena) {
  if (!arena->probes) return;
  for (int i = 0; i < PROBES; ++i)
    if (arena->probes->ring[i].event)
      ASK_DRIVER(cuEventDestroy_v2, (void *), arena->probes->ring[i].event);
  ASK_DRIVER(cuMemFreeHost, (void *), arena->probes->copies);
  free(arena->probes);
  arena->probes = NULL;
}
