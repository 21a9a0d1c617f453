// The one tree of buffers, by address.
#include "state.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

// More than the sanitizer's padding, inside which the driver accepts a copy that it would refuse.
enum { NEAR_END_BYTES = 256 };
enum { CACHE_ENTRIES = 4096, CACHE_GRAIN = 512, LOWEST_POINTER = 1 << 20 };

static void *tree;  // overlapping ranges compare equal
static struct buffer *cache[CACHE_ENTRIES];
static struct list live, symbols, recycled;  // reservations are in none of them

void reset_buffers(void) {
  tree = NULL;
  memset(cache, 0, sizeof cache);
  live = (struct list){0};
  symbols = (struct list){0};
  reset_allocations();
}

// ---- The tree. These need the lock.

static int compare(const void *left, const void *right) {
  const struct buffer *a = left, *b = right;
  return a->high <= b->low ? -1 : b->high <= a->low;
}

static struct buffer **cache_entry(word address) {
  return &cache[mix(0, address / CACHE_GRAIN) % CACHE_ENTRIES];
}

static struct buffer *overlapping(word address, word size) {
  struct buffer **cached = cache_entry(address);
  if (*cached && address >= (*cached)->low && address < (*cached)->high) return *cached;
  struct buffer key;
  key.low = address;
  key.high = address + size;
  struct buffer **node = key.high > address ? tfind(&key, &tree, compare) : NULL;
  if (!node) return NULL;
  *cached = *node;
  return *node;
}

static struct buffer *holding(word address) {
  struct buffer *buffer = overlapping(address, 1);
  bool holds = buffer && buffer->is_live && address >= buffer->start && address < buffer->end;
  return holds ? buffer : NULL;
}

static struct buffer *mapping_after(const struct buffer *buffer) {
  struct buffer *next = buffer->kind == MEMORY_MAPPED ? holding(buffer->end) : NULL;
  return next && next->kind == MEMORY_MAPPED ? next : NULL;
}

static void remove_from_tree(struct buffer *buffer) {
  tdelete(buffer, &tree, compare);
  buffer->high = 0;  // so that the cache no longer matches it
}

static struct list *list_of(const struct buffer *buffer) {
  return buffer->kind == MEMORY_SYMBOL ? &symbols : &live;
}

// ---- A buffer's life. These need the lock too.

static void begin_life(struct buffer *buffer, const struct call *call, int device,
                       const struct allocation *shape) {
  const struct memory_call *memory = &call->memory;
  buffer->start = memory->address;
  buffer->end = memory->address + memory->size;
  buffer->kind = memory->kind;
  buffer->device = device;
  // A buffer exists from its call's return, which may be after a free that began later.
  buffer->made = next_sequence();
  buffer->is_live = true;
  buffer->is_stream_ordered = call->origin.stream != 0;
  buffer->is_registered = memory->is_registered;
  buffer->is_write_combined = memory->is_write_combined;
  buffer->is_io_memory = memory->is_io_memory;
  buffer->counter = memory->counter;
  buffer->element = shape ? shape->element : 0;
  buffer->opens = 1;
  buffer->record = NULL;
}

static void record_life(struct buffer *buffer, const struct call *call,
                        const struct allocation *shape) {
  struct allocation made = shape ? *shape : (struct allocation){0};
  made.address = buffer->start;
  made.size = size_of(buffer);
  made.device = buffer->device;
  made.kind = buffer->kind;
  made.made = call->origin;
  made.made.sequence = buffer->made;
  if (call->memory.pitch_out) {
    made.extent[0] = call->memory.width;
    made.extent[1] = call->memory.rows;
    made.pitch = *call->memory.pitch_out;
  }
  buffer->record = record_allocation(&made);
  add_to_counter(buffer);
}

static void end_life(struct buffer *buffer, const struct origin *freed) {
  buffer->is_live = false;
  take_from_counter(buffer);
  if (buffer->record) record_free(buffer->record, freed);
  end_referent(buffer);
}

static void retire(struct buffer *buffer, const struct origin *freed, struct list *ended) {
  remove_from_tree(buffer);
  list_remove(list_of(buffer), &buffer->link);
  end_life(buffer, freed);
  list_append(ended, &buffer->link);
}

// Observers have locks of their own, so they hear of the buffers only once ours is released.
static void unlock_and_recycle(struct list *ended) {
  if (ended->oldest && are_buffers_observed()) {
    unlock_trace();
    FOR_EACH(struct buffer, buffer, ended, link) announce_buffer_end(buffer);
    lock_trace();
  }
  FOR_EACH(struct buffer, buffer, ended, link) list_append(&recycled, &buffer->link);
  unlock_trace();
}

static struct buffer *new_buffer(void) {
  struct buffer *buffer = ITEM(recycled.newest, struct buffer, link);
  if (!buffer) return calloc(1, sizeof *buffer);
  list_remove(&recycled, &buffer->link);
  memset(buffer->attached, 0, sizeof buffer->attached);
  return buffer;
}

// Whatever lay there was freed by a call that is not wrapped, or that has not returned yet.
static struct buffer *insert(const struct call *call, int device, const struct allocation *shape,
                             struct list *ended) {
  struct buffer *buffer = new_buffer();
  if (!buffer) return NULL;
  begin_life(buffer, call, device, shape);
  buffer->low = buffer->start;
  buffer->high = MOST(buffer->end, buffer->start + 1);
  struct origin unseen_free = {.sequence = call->origin.sequence, .api = call->origin.api};
  struct buffer **node;
  while ((node = tsearch(buffer, &tree, compare)) && *node != buffer && !(*node)->is_reservation)
    retire(*node, &unseen_free, ended);
  if (!node || *node != buffer) {
    buffer->high = 0;
    list_append(&recycled, &buffer->link);
    return NULL;
  }
  list_append(list_of(buffer), &buffer->link);
  *cache_entry(buffer->start) = buffer;
  return buffer;
}

// ---- What the calls do

void add_buffer(const struct call *call, const struct allocation *shape) {
  int device = call->stream ? call->stream->device : current_device();
  struct list ended = {0};
  lock_trace();
  struct buffer *buffer = call->memory.ipc_handle ? holding(call->memory.address) : NULL;
  if (buffer && buffer->kind == MEMORY_IMPORTED) {
    ++buffer->opens;
  } else {
    buffer = insert(call, device, shape, &ended);
    if (buffer) record_life(buffer, call, shape);
    else count_lost();
  }
  unlock_and_recycle(&ended);
}

void add_symbol(const struct call *call, uint32_t image) {
  int device = current_device();
  struct list ended = {0};
  lock_trace();
  struct buffer *symbol = holding(call->memory.address) ? NULL : insert(call, device, NULL, &ended);
  if (symbol) symbol->image = image;
  unlock_and_recycle(&ended);
}

void free_buffers(const struct call *call) {
  word size = MOST(call->memory.size, 1);
  struct list ended = {0};
  struct buffer *buffer;
  lock_trace();
  while ((buffer = overlapping(call->memory.address, size)) && !buffer->is_reservation) {
    // Another thread may have been given the address again while this free was returning.
    if (buffer->made > call->origin.sequence) break;
    if (--buffer->opens) break;
    retire(buffer, &call->origin, &ended);
    if (size == 1) break;
  }
  unlock_and_recycle(&ended);
}

void free_symbols(const struct call *call, uint32_t image) {
  struct list ended = {0};
  lock_trace();
  FOR_EACH(struct buffer, symbol, &symbols, link)
    if (symbol->image == image) retire(symbol, &call->origin, &ended);
  unlock_and_recycle(&ended);
}

void free_device(const struct call *call, int device) {
  struct list ended = {0};
  lock_trace();
  FOR_EACH(struct buffer, buffer, &live, link)
    if (buffer->device == device) retire(buffer, &call->origin, &ended);
  FOR_EACH(struct buffer, symbol, &symbols, link)
    if (symbol->device == device) retire(symbol, &call->origin, &ended);
  unlock_and_recycle(&ended);
}

// ---- Buffers that are given out again

void stop_counting(struct buffer *buffer) {
  lock_trace();
  take_from_counter(buffer);
  buffer->counter = 0;
  unlock_trace();
}

void reissue_buffer(struct buffer *buffer, struct call *call) {
  call->memory.is_placed = true;
  lock_trace();
  if (buffer->record) buffer->record->kind = MEMORY_GRAPH;
  end_life(buffer, &call->origin);
  begin_life(buffer, call, buffer->device, NULL);
  record_life(buffer, call, NULL);
  unlock_trace();
}

// ---- Reservations

bool add_reservation(struct buffer *reservation, word low, word high) {
  struct list ended = {0};
  struct buffer **node;
  lock_trace();
  *reservation = (struct buffer){.is_reservation = true, .low = low, .high = high};
  while ((node = tsearch(reservation, &tree, compare)) && !(*node)->is_reservation) {
    const struct allocation *stale = (*node)->record;
    struct origin unseen_free = {.sequence = next_sequence(), .api = stale ? stale->made.api : 0};
    retire(*node, &unseen_free, &ended);
  }
  bool is_added = node && *node == reservation;
  if (!is_added) reservation->high = 0;
  unlock_and_recycle(&ended);
  return is_added;
}

void remove_reservation(struct buffer *reservation) {
  lock_trace();
  remove_from_tree(reservation);
  unlock_trace();
}

struct buffer *find_reservation(word address) {
  lock_trace();
  struct buffer *found = overlapping(address, 1);
  if (found && !found->is_reservation) found = NULL;
  unlock_trace();
  return found;
}

void place_buffer(struct buffer *reservation, struct call *call, int device) {
  call->memory.is_placed = true;
  lock_trace();
  begin_life(reservation, call, device, NULL);
  record_life(reservation, call, NULL);
  *cache_entry(reservation->start) = reservation;
  unlock_trace();
}

void end_placed_buffer(struct buffer *reservation, const struct origin *freed) {
  lock_trace();
  end_life(reservation, freed);
  unlock_trace();
  announce_buffer_end(reservation);
}

// ---- Questions

struct buffer *find_buffer(word address) {
  if (address < LOWEST_POINTER) return NULL;
  lock_trace();
  struct buffer *buffer = holding(address);
  unlock_trace();
  return buffer;
}

struct buffer *find_allocation(word address) {
  lock_trace();
  struct buffer *found = overlapping(address, 1);
  if (found && (found->is_reservation || found->low != address)) found = NULL;
  unlock_trace();
  return found;
}

struct buffer *find_array(word handle) {
  lock_trace();
  struct buffer *found = overlapping(handle, 1);
  if (found && found->kind != MEMORY_ARRAY) found = NULL;
  unlock_trace();
  return found;
}

struct buffer *next_mapping(const struct buffer *buffer) {
  if (buffer->kind != MEMORY_MAPPED) return NULL;
  lock_trace();
  struct buffer *next = mapping_after(buffer);
  unlock_trace();
  return next;
}

bool next_pointer_argument(const struct call *call, struct pointer_argument *cursor) {
  if (cursor->next_offset + sizeof(word) > call->byte_count) return false;
  cursor->buffer = NULL;
  lock_trace();
  while (!cursor->buffer && cursor->next_offset + sizeof(word) <= call->byte_count) {
    cursor->offset = cursor->next_offset;
    cursor->next_offset += sizeof(word);
    memcpy(&cursor->address, (const char *)call->bytes + cursor->offset, sizeof(word));
    if (cursor->address >= LOWEST_POINTER) cursor->buffer = holding(cursor->address);
  }
  unlock_trace();
  return cursor->buffer;
}

void visit_buffers(void (*visit)(const struct buffer *, void *), void *data) {
  lock_trace();
  FOR_EACH(struct buffer, buffer, &live, link) visit(buffer, data);
  unlock_trace();
}

bool is_in_pinned(word address) {
  lock_trace();
  const struct buffer *buffer = holding(address);
  bool found = buffer && buffer->kind == MEMORY_PINNED;
  unlock_trace();
  return found;
}

bool passes_buffer_end(word address, word size) {
  lock_trace();
  const struct buffer *buffer = overlapping(address, 1);
  if (!buffer && address > NEAR_END_BYTES)
    buffer = overlapping(address - NEAR_END_BYTES, NEAR_END_BYTES);
  const struct buffer *next;
  while (buffer && address + size > buffer->end && (next = mapping_after(buffer))) buffer = next;
  // Not every symbol is known, so the address may be another's.
  bool passes = buffer && buffer->is_live && buffer->kind != MEMORY_SYMBOL && size &&
                address + size > buffer->end;
  unlock_trace();
  return passes;
}

// The sanitizer moves buffers, so an address that ran off one may lie in another. Two signs show
// that: the GPU's side of a copy is in pinned memory, or a line that steps through a buffer at a
// steady stride has come to another.
bool may_have_strayed(const struct call *call, word address) {
  enum { LAST_ADDRESS, LAST_STEP };
  word site = site_key(UNIQUE_SALT, &call->origin);
  lock_trace();
  word last = *table_entry(mix(site, LAST_ADDRESS));
  word step = *table_entry(mix(site, LAST_STEP));
  *table_entry(mix(site, LAST_ADDRESS)) = address;
  *table_entry(mix(site, LAST_STEP)) = address - last;
  const struct buffer *buffer = holding(address);
  bool is_inside = buffer && buffer->kind != MEMORY_SYMBOL && address != buffer->start;
  bool is_pinned = buffer && buffer->kind == MEMORY_PINNED;
  bool strays = is_pinned || (is_inside && step == address - last && holding(last) != buffer);
  unlock_trace();
  return strays;
}
