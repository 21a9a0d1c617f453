// The buffers that graphs refer to. A graph holds addresses, and so may outlast their buffers.
#include "state.h"

#include <stdlib.h>

static word freed_count;
static bool has_referents;

word count_freed_referents(void) { return LOAD(freed_count); }

struct referent *refer_to(struct buffer *buffer) {
  // A graph's own memory is allocated anew by each launch, and a symbol has no record.
  if (!buffer->record || buffer->kind == MEMORY_GRAPH) return NULL;
  if (!buffer->referent) {
    buffer->referent = calloc(1, sizeof *buffer->referent);
    if (!buffer->referent) return NULL;
    STORE(has_referents, true);
    buffer->referent->allocation = *buffer->record;
    buffer->referent->buffer = buffer;
    buffer->referent->is_managed_by_owner = updates_its_graphs(buffer);
  }
  ++buffer->referent->nodes;
  return buffer->referent;
}

static void free_if_unused(struct referent *referent) {
  if (referent->nodes || referent->watchers) return;
  if (referent->buffer) referent->buffer->referent = NULL;
  free(referent);
}

void drop_reference(struct referent *referent) {
  --referent->nodes;
  free_if_unused(referent);
}

void end_referent(struct buffer *buffer) {
  struct referent *referent = buffer->referent;
  if (!referent) return;
  referent->allocation = *buffer->record;
  referent->buffer = NULL;
  referent->written_in = 0;
  buffer->referent = NULL;
  if (is_stale(referent)) STORE(freed_count, freed_count + 1);
}

bool is_stale(const struct referent *referent) {
  const struct allocation *allocation = &referent->allocation;
  return allocation->freed.sequence && allocation->kind != MEMORY_GRAPH &&
         !referent->is_managed_by_owner;
}

struct referent *watch_referent(const struct buffer *buffer) {
  if (!LOAD(has_referents)) return NULL;
  lock_trace();
  struct referent *referent = buffer->referent;
  if (referent && (!referent->nodes || referent->is_managed_by_owner)) referent = NULL;
  if (referent) ++referent->watchers;
  unlock_trace();
  return referent;
}

void unwatch_referent(struct referent *referent) {
  lock_trace();
  --referent->watchers;
  free_if_unused(referent);
  unlock_trace();
}

bool is_in_a_graph(const struct referent *referent) {
  lock_trace();
  bool is_referred_to = referent->nodes > 0;
  unlock_trace();
  return is_referred_to;
}

void mark_trapped(struct referent *referent) {
  lock_trace();
  referent->is_trapped = true;
  unlock_trace();
}
