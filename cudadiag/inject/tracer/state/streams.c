// The one table of streams.
#include "state.h"

#include <pthread.h>
#include <stdlib.h>

static struct map by_key;
static struct list live, recycled;
static word last_serial;
static word retirements = 1;  // each outdates the stream that a thread found last

void reset_streams(void) {
  by_key = (struct map){0};
  live = (struct list){0};
  ++retirements;
}

static bool is_default(word handle) {
  return handle == STREAM_LEGACY || handle == STREAM_PER_THREAD;
}

// A default stream's handle means another stream in each context, and perhaps in each thread. Its
// key has the top bit set, which no real handle has.
static word default_key(word handle, void *context) {
  word thread = handle == STREAM_PER_THREAD ? calling_thread() : 0;
  return mix(mix(mix(0, handle), (word)context), thread) | 1ull << 63;
}

// Needs the lock.
static void retire(struct stream *stream, struct list *ended) {
  STORE(retirements, retirements + 1);
  map_take(&by_key, stream->key);
  list_remove(&live, &stream->link);
  list_append(ended, &stream->link);
}

static void unlock_and_recycle(struct list *ended) {
  unlock_trace();
  if (!ended->oldest) return;
  FOR_EACH(struct stream, stream, ended, link) announce_stream_end(stream);
  lock_trace();
  FOR_EACH(struct stream, stream, ended, link) list_append(&recycled, &stream->link);
  unlock_trace();
}

// Otherwise a later thread with the same number would inherit them.
static void remove_threads_streams(void *unused) {
  (void)unused;
  struct list ended = {0};
  lock_trace();
  FOR_EACH(struct stream, stream, &live, link)
    if (stream->thread == calling_thread()) retire(stream, &ended);
  unlock_and_recycle(&ended);
}

// Needs the lock.
static void watch_threads_end(void) {
  static pthread_key_t key;
  static bool has_key;
  if (!has_key) has_key = !pthread_key_create(&key, remove_threads_streams);
  if (has_key) pthread_setspecific(key, &key);
}

// Needs the lock.
static struct stream *insert(const struct stream *described) {
  struct stream *stream = ITEM(recycled.newest, struct stream, link);
  if (stream) list_remove(&recycled, &stream->link);
  else stream = malloc(sizeof *stream);
  if (!stream) return NULL;
  *stream = *described;
  if (!map_put(&by_key, stream->key, stream)) {
    list_append(&recycled, &stream->link);
    return NULL;
  }
  stream->serial = ++last_serial;
  list_append(&live, &stream->link);
  if (stream->thread) watch_threads_end();
  return stream;
}

// For a default stream, or one whose creation was not seen. If the driver cannot say whether that
// is blocking, it is taken to be, which orders more work and so blames less.
static struct stream *discover(word handle, word key, void *context) {
  unsigned flags = 0;
  if (!is_default(handle)) {
    int result = ASK_DRIVER(cuStreamGetCtx, (word, void **), handle, &context);
    if (result == FUNCTION_MISSING) context = current_context();
    else if (result) return NULL;
    ASK_DRIVER(cuStreamGetFlags, (word, unsigned *), handle, &flags);
  }
  if (!context) return NULL;
  struct stream described = {
      .handle = handle,
      .context = context,
      .device = device_of_context(context),
      .thread = handle == STREAM_PER_THREAD ? calling_thread() : 0,
      .is_blocking = !(flags & STREAM_NON_BLOCKING),
      .key = key,
  };
  lock_trace();
  struct stream *stream = map_get(&by_key, key);  // another thread may have been quicker
  if (!stream) stream = insert(&described);
  unlock_trace();
  return stream;
}

struct stream *find_stream(word handle, void *context) {
  if (is_default(handle) && !context) context = current_context();
  word key = is_default(handle) ? default_key(handle, context) : handle;
  static __thread struct found_stream {
    word key, retirements;
    struct stream *stream;
  } last;
  if (last.key == key && last.retirements == LOAD(retirements)) return last.stream;
  lock_trace();
  struct stream *stream = map_get(&by_key, key);
  if (stream) last = (struct found_stream){key, retirements, stream};
  unlock_trace();
  return stream ? stream : discover(handle, key, context);
}

struct stream *stream_of(struct call *call) {
  if (!call->stream && call->origin.stream) call->stream = find_stream(call->origin.stream, NULL);
  return call->stream;
}

void add_stream(word handle, void *context, bool is_blocking, const struct origin *origin) {
  struct stream described = {
      .handle = handle,
      .context = context,
      .device = device_of_context(context),
      .is_blocking = is_blocking,
      .created = *origin,
      .key = handle,
  };
  remove_stream(handle);
  lock_trace();
  insert(&described);
  unlock_trace();
}

void remove_stream(word handle) {
  struct list ended = {0};
  lock_trace();
  struct stream *stream = map_get(&by_key, handle);
  if (stream) retire(stream, &ended);
  unlock_and_recycle(&ended);
}

void remove_streams_of(void *context, int device) {
  struct list ended = {0};
  lock_trace();
  FOR_EACH(struct stream, stream, &live, link)
    if (context ? stream->context == context : stream->device == device) retire(stream, &ended);
  unlock_and_recycle(&ended);
}

void release_captured_streams(const struct graph *capture) {
  FOR_EACH(struct stream, stream, &live, link)
    if (stream->capture == capture) STORE(stream->capture, NULL);
}
