// Remembers the places from which a thread has made calls. A repeated call then needs no unwinding,
// no table that threads share, and no lock.
#include "native_stack.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { SETS = 4096, WAYS = 4, ROOM_WORDS = 1 << 20 };

struct known_site {
  word key;
  word top;                      // 0 if the stack is brief, and so may lie at any depth
  struct known_site *successor;  // of this thread's next call, the last time
  struct site_memo memo;
  uint32_t native_stack, python_stack, depth;
  struct native_frame frames[];
};

// Sites lie in the order of their first calls, so a loop reads them straight through.
static __thread struct cache {
  struct known_site *last;
  word path;  // the last two sites' stacks
  uint32_t used, next_way;
  uint32_t sets[SETS][WAYS];  // places in `room`; 0 for none
  word room[ROOM_WORDS];
} *cache;

static pthread_key_t cache_key;
static bool has_cache_key;

static void drop_cache(void *own) {
  cache = NULL;
  munmap(own, sizeof *cache);
}

static void make_cache_key(void) { has_cache_key = !pthread_key_create(&cache_key, drop_cache); }

static bool has_cache(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (cache || !RETURNS_HAVE_FIXED_SLOTS) return cache;
  pthread_once(&once, make_cache_key);
  if (!has_cache_key) return false;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *own = mmap(NULL, sizeof *cache, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (own == MAP_FAILED) return false;
  madvise(own, sizeof *cache, MADV_NOHUGEPAGE);  // most threads need a few pages of it
  pthread_setspecific(cache_key, own);
  cache = own;
  return true;
}

void forget_call_sites(void) {
  if (cache) memset(cache, 0, offsetof(struct cache, room));
}

// Unwinding costs microseconds a frame. If the stack is as deep as before and every return address
// is still in its place, it is the same stack. Each match proves that the next slot is readable.
__attribute__((no_sanitize("address", "thread"))) static bool is_current(
    const struct known_site *site, word key, word top) {
  if (!site || site->key != key || (site->top && site->top != top)) return false;
  for (uint32_t i = 0; i < site->depth; ++i)
    if (*(const word *)(top + site->frames[i].slot) != site->frames[i].address) return false;
  return true;
}

// One set is too small for the sites that differ only in their native stacks, as in a backward
// pass. The last two sites pick a second: a loop comes to the same place by the same way.
static uint32_t *way_of(word key, unsigned number) {
  word hash = number < WAYS ? key : mix(key, cache->path);
  return &cache->sets[hash % SETS][number % WAYS];
}

static struct known_site *recall(word key, word top) {
  struct known_site *site = cache->last ? cache->last->successor : NULL;
  if (is_current(site, key, top)) return site;
  for (unsigned number = 0; number < 2 * WAYS; ++number) {
    uint32_t place = *way_of(key, number);
    site = place ? (struct known_site *)&cache->room[place] : NULL;
    if (is_current(site, key, top)) return site;
  }
  return NULL;
}

static uint32_t *vacant_way(word key) {
  for (unsigned number = 0; number < 2 * WAYS; ++number)
    if (!*way_of(key, number)) return way_of(key, number);
  return way_of(key, WAYS + cache->next_way++ % WAYS);
}

static struct known_site *remember(word key, const struct native_stack *stack, uint32_t python) {
  size_t frame_bytes = stack->depth * sizeof *stack->frames;
  size_t words = ROUND_UP(sizeof(struct known_site) + frame_bytes, sizeof(word)) / sizeof(word);
  if (cache->used + words >= ROOM_WORDS) forget_call_sites();
  uint32_t place = cache->used + 1;
  cache->used += words;
  *vacant_way(key) = place;
  struct known_site *site = (struct known_site *)&cache->room[place];
  *site = (struct known_site){.key = key,
                              .top = stack->is_brief ? 0 : stack->top,
                              .native_stack = stack->id,
                              .python_stack = python,
                              .depth = stack->depth};
  memcpy(site->frames, stack->frames, frame_bytes);
  return site;
}

static struct call_site arrive_at(struct known_site *site, bool is_repeat) {
  if (cache->last) cache->last->successor = site;
  cache->last = site;
  cache->path = cache->path << 32 | site->native_stack;
  for (int line = 0; line < 4; ++line) __builtin_prefetch((char *)site->successor + 64 * line);
  return (struct call_site){site->native_stack, site->python_stack, is_repeat, &site->memo};
}

__attribute__((noinline)) struct call_site find_call_site(const struct call *call) {
  word top = (word)__builtin_frame_address(0);
  bool may_be_brief = call->hook->role->is_pools_work && are_stacks_brief();
  word kernel = call->kind == CALL_LAUNCH ? call->launch.kernel : 0;
  word key = mix(mix(mix(python_stack_key(), call->hook->id), kernel), may_be_brief ? 0 : top);
  struct known_site *site = has_cache() ? recall(key, top) : NULL;
  if (site) return arrive_at(site, true);

  uint32_t python = python_stack();
  struct native_stack stack = {.top = top};
  take_native_stack(&stack, may_be_brief);
  if (cache) return arrive_at(remember(key, &stack, python), false);
  return (struct call_site){.native_stack = stack.id, .python_stack = python};
}
