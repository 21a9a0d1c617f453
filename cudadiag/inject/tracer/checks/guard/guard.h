// The allocator of `run --guard`. Each buffer gets a slot: pages of its own, between unmapped ones.
// The buffer lies against one edge, and has a redzone on the other. When there are too many small
// buffers for that, a slot is a cell of a slab. All of this needs lock_guard.
#pragma once
#include "../../calls/calls.h"
#include "guard_abi.h"
#include "schema.h"

#include <sys/uio.h>

#define MIB (1ull << 20)

enum { PROMISED_ALIGNMENT = 256, SIZE_CLASSES = 160 };
enum { LAST_PATIENCE = 2000000000 };  // in nanoseconds: the longest that the guard polls the GPU

// What the guard holds in one context.
struct arena {
  void *context;
  int device;
  word page, capacity, least_alignment, texture_alignment;  // no page: nothing can be guarded
  struct page_properties properties;
  word readers;  // a bit for each other device that may use this memory
  // In bytes: what the program asked for, that in whole pages, and what its slots hold.
  word live, needed, held, cached;
  word peak_live, peak_needed, ordered, peak_ordered;
  word unseen_work;  // the latest call whose work no marker covers, until the context is waited for
  word idle_at;      // one more than the count of work when the context was last waited for
  // Each slot is in one of these four, by its `by_age`. The last is the cache.
  struct list in_use, imports, deferred, by_age;
  struct list by_size[SIZE_CLASSES];  // the cache again
  struct list to_unmap;  // or its slots that are kept from reuse until they are unmapped
  // A cell is in one of the last two until its final check. The bytes are of the slabs and cells.
  struct list slabs, cells, freed_cells;
  word slab_bytes, packed_bytes, cell_frees;
  struct list unfilled;  // the slots whose redzones are filled ahead of the next launch
  struct probes *probes;
};

// Pages, and the buffer that lives in them or did last.
struct slot {
  struct arena *arena;
  word handle, bytes, start;  // `start` is 0 while the pages are not mapped
  struct range {
    word start, bytes;
  } reserved;  // the pages and their guards
  word address, size;
  word life;   // numbers the buffers; 0 once it is freed
  word epoch;  // of its latest free; see epochs.c
  struct origin made;
  unsigned opens;    // of another process's buffer; 0 for our own
  bool is_pooled;    // its owner would have pooled it, and does not expect a free to wait
  bool is_ordered;   // it is stream-ordered memory
  bool is_shared;    // with another process
  bool is_moved;     // to the host
  bool syncs_copies;
  struct account *unmapping;  // pays for that, while the slot is in `to_unmap`
  struct slot *slab;          // of a cell, which has no pages of its own
  bool is_slab;
  word used, occupied;  // of a slab: its bytes so far, and those of the buffers that still need it
  struct list members;  // of a slab: all its cells, by their `by_size`
  struct referent *referent;  // of a freed buffer that a graph refers to
  struct redzone {
    word stream;   // the serial of the one in which it was filled; 0 if there is no redzone
    word probe;    // once this many probes have been read, it is filled
    word checked;  // the last launch behind which it was checked
    bool is_late;  // a launch came before it was filled
    bool in_many_streams, is_counted;
  } redzone;
  struct account *filling;  // pays for that, while the slot is `unfilled`; a cell may have none
  bool is_unfilled;
  struct link by_age, by_size, by_filling;
  struct buffer buffer;  // its place in the one tree of buffers
  struct slot *made_before;  // links all slots, whatever has become of them
};

static inline const struct slot *pages_of(const struct slot *slot) {
  return slot->slab ? slot->slab : slot;
}

#define NO_EPOCH_YET UINT64_MAX

// arenas.c
extern struct guard_counts *counts;
void lock_guard(void);
bool try_lock_guard(word patience);
void unlock_guard(void);
void open_counts(bool at_front);
enum protection { UNGUARDED, PACKED, GUARDED };
void count_allocation(const struct call *, enum protection);
void note_placement_failure(struct call *);
struct arena *arena_for(void *context);
struct arena *current_arena(void);
struct arena *next_arena(struct arena *previous);
#define FOR_EACH_ARENA(arena) \
  for (struct arena *arena = next_arena(NULL); arena; arena = next_arena(arena))

// budget.c
enum expense { REDZONES, UNMAPPING };
bool is_novel(const struct call *, word key);
// Null if there is no time for it. Charge the time taken to what is returned.
struct account *afford(enum expense, bool is_pooled, bool is_novel, word now);
void charge(struct account *, word nanoseconds);
bool await_event(void *event, word patience);

// epochs.c
void start_tracking_streams(void);  // in a constructor
void order_behind_reuses(struct stream *);
void order_context_behind_reuses(void *context);
void note_work(struct stream *);
struct stream *busiest_stream(const struct arena *);
bool is_only_context(const struct arena *);
word start_epoch(const struct arena *);
word last_clear_epoch(const struct stream *ignored);
bool await_epoch(word epoch, word patience);
void reuse_behind(const struct stream *, word epoch);
void mark_before_capture(void);
void forget_tracks(void *context);
void set_ending_context(bool is_inside_such_a_call);  // for this thread

// pages.c
struct slot *newest_slot(void);
struct slot *slot_of(const struct buffer *);
struct slot *slot_around(word address);   // in its pages, or just past them
struct slot *slot_holding(word address);  // in its live buffer
struct slot *new_slot(struct arena *, word bytes, word handle);  // creates pages if given none
struct slot *new_cell(struct slot *slab, word start, word end);
void defer(struct slot *);  // until an epoch can be started for it
bool map_slot(struct slot *);
void unmap_slot(struct slot *);
void destroy_slot(struct slot *);
void allow_readers(const struct slot *);
bool replace_pages(struct slot *, bool wants_host);

// redzones.c
void offer_redzone(struct slot *, const struct call *allocation);
void fill_redzones(const struct call *launch);
void check_redzones(const struct call *launch);
void withdraw_redzone(struct slot *);               // if it is not filled yet
bool check_at_free(struct slot *, const struct call *, bool is_idle);  // false: try again later
void read_probes(struct arena *, word patience);
bool has_unread_probes(const struct arena *);
void check_all_redzones(struct arena *);
void forget_probes(struct arena *);

struct request {
  word size, alignment;
  struct stream *stream;
  bool is_pooled;
};

// packing.c
bool needs_new_slab(const struct arena *, struct request);
bool may_add_slab(const struct arena *);
bool add_slab(struct arena *);
struct slot *pack(struct arena *, struct request);
void free_cell(struct slot *, const struct call *);
void check_freed_cells(struct arena *, const struct call *);

// slots.c
// Null if the buffer is better left to the driver. The arena's context must be current.
struct slot *allocate_slot(struct arena *, const struct call *, struct request);
void hand_out(struct slot *, struct call *);  // makes its buffer the call's result
void free_slot(struct slot *, const struct call *, bool is_idle);  // idle: just waited for
void unmap_freed(struct arena *, const struct call *launch);  // the launch that is next, or null
void release_deferred(struct arena *);
void unmap_stale_slots(void);  // those that graphs refer to
bool empty_cache(struct arena *);
word spare_bytes(const struct arena *);
bool take_back_spare(struct arena *, word wanted);
void empty_arena(struct arena *, const struct call *);

// sharing.c
// Sends the bytes with `*descriptor`, or receives both.
bool pass_descriptor(int channel, struct iovec, int *descriptor, bool is_sending);
bool export_buffer(struct slot *, void *handle);
bool has_shared_buffers(void);  // needs no lock
bool is_guard_handle(const void *handle);
int import_buffer(struct call *);  // takes the lock itself
void remove_import(struct slot *, const struct call *);

// handover.c
bool prepare_handover(void);  // in a constructor; whether cudadiag wants one
int open_handover(void);      // a socket, or -1
bool send_item(int channel, struct handover_item, const void *content);
bool send_pages(int channel);

// chosen_launch.c
void watch_for_chosen_launch(void);  // in a constructor

// uploads.c
void start_keeping_uploads(void);  // in a constructor
bool send_uploads(int channel);

// textures.c
bool create_on_copy(struct call *);
void refresh_textures(const struct call *launch);
void retire_textures(const struct arena *, word texture);  // 0 for all of the arena's
void free_retired_textures(const struct arena *);          // once its context is idle

// allocations.c. These are for subscribers, and take the lock themselves.
bool serve_allocation(struct call *);
bool serve_import(struct call *);
bool serve_free(struct call *);
void count_unguarded(struct call *);
extern struct guard_settings {
  bool at_front, pools_are_off;
} settings;

// out_of_memory.c. It takes the lock itself.
void retry_with_more_memory(struct call *);

// work.c. The first six are for subscribers, and take the lock themselves.
bool refuse_copy(struct call *);
void guard_before_work(struct call *);
void guard_after_work(struct call *);
void guard_before_record(struct call *);
void guard_before_wait(struct call *);
void guard_after_wait(struct call *);
int synchronize_arena(struct arena *, const struct call *);  // releases the lock meanwhile
bool has_stayed_idle(const struct arena *);  // no work has come since its context was waited for
bool await_other_threads(void);      // until none is giving the GPU work

// answers.c
void start_answering(void);  // in a constructor
bool has_own_pool(void);
