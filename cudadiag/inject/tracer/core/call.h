// One call to the driver: its raw arguments, and what calls/ has decoded from them.
#pragma once
#include "file.h"

enum { MAX_ARGUMENTS = 32, MAX_FLOATS = 7, MAX_ARGUMENT_BYTES = 4096 };

// Each comment names the member of `struct call` that describes such a call.
enum call_kind {
  CALL_OTHER,    // it queues no work and orders none
  CALL_UNKNOWN,  // it may do both, in ways that the tracer cannot follow
  CALL_LIBRARY,
  CALL_INIT,
  CALL_END_CONTEXT,     // context
  CALL_ALLOCATE,        // memory
  CALL_MAP,             // memory, which exists already: mapped, registered, imported or a symbol
  CALL_CREATE_PAGES,    // memory: only its size
  CALL_FREE,            // memory
  CALL_COPY,            // transfer
  CALL_LAUNCH,          // launch
  CALL_GRAPH_LAUNCH,    // graph
  CALL_HOST_FUNCTION,   // host_function
  CALL_SIGNAL,          // it orders work by a value, a semaphore or a whole context's event
  CALL_WAIT,            // wait
  CALL_RECORD_EVENT,    // event
  CALL_WAIT_EVENT,      // event
  CALL_DESTROY_EVENT,   // event
  CALL_BEGIN_CAPTURE,   // graph
  CALL_END_CAPTURE,     // graph
  CALL_INSTANTIATE,     // graph: an executable graph is made or changed
  CALL_DESTROY_GRAPH,
  CALL_KERNEL_NODE,     // graph, launch: a node is added or changed
  CALL_COPY_NODE,       // graph, transfer: the same for a copy or a fill
  CALL_LOAD,            // code
  CALL_UNLOAD,          // code
  CALL_TENSOR_MAP,      // descriptor
  CALL_CREATE_TEXTURE,  // descriptor
  CALL_DESTROY_TEXTURE, // descriptor
  CALL_EXPORT,          // pointer: memory is shared through an IPC handle
  CALL_SHARE_MAPPING,   // pages or a pool are exported or imported
  CALL_MAP_HOST,        // pointer: the program asks for pinned memory's address on the GPU
  CALL_GET_ATTRIBUTES,  // pointer
  CALL_SET_ATTRIBUTE,   // pointer
  CALL_GET_RANGE,       // pointer
  CALL_GET_PAGES,       // pointer
  CALL_GET_FREE_MEMORY, // statistic
  CALL_GET_POOL_VALUE,  // statistic
  CALL_ALLOW_PEER,      // context
  CALL_CONFIGURE_POOL,  // pool
  CALL_KINDS
};

struct call;
struct graph;
struct node;
struct stream;

// What the functions of one form have in common. calls/hooks.def gives each function its role.
struct role {
  enum call_kind kind;
  enum call_format format;
  void (*decode)(struct call *);   // reads the arguments
  void (*prepare)(struct call *);  // runs once the call has its origin, before the driver gets it
  void (*finish)(struct call *);   // reads the results, updates state/ and fills in the record
  bool is_frequent;               // its caller's stack is taken only if the call is recorded
  bool is_lookup;                 // it only answers a question, and is never recorded
  bool is_pools_work;             // PyTorch's allocator makes it for each tensor with its pool off
};

enum { NO_STREAM = -1, DEFAULT_STREAM = -2, STREAM_IN_CONFIG = -3 };

// One function.
struct hook {
  const char *name;
  const struct role *role;
  unsigned arity;
  int stream_argument;
  bool per_thread;  // a null stream means the thread's own
  uint32_t id;
};

struct memory_call {
  enum memory_kind kind;  // of a free: the kind that this function is meant for
  word address, size;     // a new buffer's address is known once the call has succeeded
  word *address_out;
  word width, rows, element, *pitch_out;  // `pitch_out` is null unless the buffer is pitched
  word pool;                              // if the call names one
  const void *ipc_handle;                 // of an import by such a handle
  uint16_t counter;                         // see state/memory_statistics.c
  bool is_registered, is_write_combined, is_io_memory;
  bool is_allowed_in_capture;  // it is a pool's, which allocates then too
  bool is_placed;  // a check has served the call, and has told state/ itself
};

struct transfer_call {
  struct copy first;  // of a batch: unset; see copy_at
  word count;
  bool (*read_entry)(const struct call *, word index, struct copy *);  // null unless it is a batch
  bool is_async, is_peer;
};

struct launch_call {
  word kernel;
  struct launch_details given;
  void **arguments, **extra;
  word start_event;    // recorded once the kernel has begun
  word trigger_event;  // recorded once the kernel lets its dependents go on
  bool is_dependent;   // it may start before the kernel ahead of it in its stream has ended
  bool is_described;   // false if the call was given no configuration
};

enum wait_scope { WAIT_STREAM, WAIT_EVENTS, WAIT_CONTEXT };

// The host knows, if the call succeeds, that this work is done.
struct wait_call {
  enum wait_scope scope;
  word events[2];
  void *context;  // null for the current one
  bool is_query;  // it fails where it would have to block
};

struct event_call {
  word handle;
  bool is_external;  // in a capture it becomes a node, and joins no streams
};

// Both point into the arguments, so that a check can put its own function in between.
struct host_function_call {
  word *function, *data;
  bool takes_stream;  // it is called with the stream and a status before the data
};

struct context_call {
  void *handle;  // null for a device's primary context
  int device;
  bool is_green;
  bool is_ending;  // before the call: it is expected to end; after it: it has
};

// A node is changed in a graph, and updated in an executable graph.
enum node_edit { NODE_ADDED = 1, NODE_CHANGED, NODE_UPDATED };

struct graph_call {
  word handle, node_handle;
  struct graph *object;    // null if the graph is not known
  struct graph *source;    // of an executable graph, a clone or a child
  struct node *node;       // that the call has made; also of captured work
  enum node_edit edit;
  bool has_stale_pointer;  // of a launch
};

struct code_call {
  const void *image;
  const char *path;  // if it is loaded from a file
  uint32_t image_id;
  bool may_have_run;
};

struct descriptor_call {
  word address, alignment;     // of a tensor map: its memory, and what that must be a multiple of
  word texture;                // that is destroyed
  word *resource;              // points to the argument
  const word *texture_out;
};

struct pointer_call {
  word *address;  // points to the argument
  unsigned count;
  const int *attributes;
  void **values;  // one for each attribute; a range's start and size; or an IPC handle
};

struct statistic_call {
  word pool;
  int attribute;
  word *value_out;
};

struct pool_call {
  const struct page_access *peers;
  word peer_count;
};

// What a check has worked out for a call site, so that it need not look that up at each call. There
// is one for each site, and the guard uses it.
struct site_memo {
  word last_key;   // of a check's question that depends on more than the site
  void *counters;  // a record inside the trace
};

// One place in the program, with the function that it calls and the kernel that it launches.
struct call_site {
  uint32_t native_stack, python_stack;
  bool is_repeat;          // this thread has been here; false if that is forgotten
  struct site_memo *memo;  // may be null, and lasts until the thread's next call
};

struct call {
  const struct hook *hook;
  void *target;
  word arguments[MAX_ARGUMENTS];
  double floats[MAX_FLOATS];
  int result;
  struct returned {
    word integer;
    double real;
  } returned;  // the registers as the target left them, in case it returns no status
  bool has_returned;  // before it was dispatched; see calls/passing.c

  enum call_kind kind;
  struct origin origin, *in_flight;
  struct call_site site;
  struct stream *stream;  // found at first use; see stream_of
  struct graph_call graph;
  union {
    struct memory_call memory;
    struct transfer_call transfer;
    struct launch_call launch;
    struct wait_call wait;
    struct event_call event;
    struct host_function_call host_function;
    struct context_call context;
    struct code_call code;
    struct descriptor_call descriptor;
    struct pointer_call pointer;
    struct statistic_call statistic;
    struct pool_call pool;
  };

  // The call's record, which the role's `finish` fills in. A failure is always written.
  bool keep;     // write a success to the history, which may be overwritten
  bool notable;  // write it to the notes instead, like a failure
  word subject;
  void *details;  // room for MAX_ARGUMENTS words
  size_t detail_size;
  const void *bytes;  // of a launch: the kernel's arguments
  size_t byte_count;
  unsigned char *scratch;  // MAX_ARGUMENT_BYTES
};

static inline bool is_launch(const struct call *call) {
  return call->kind == CALL_LAUNCH || call->kind == CALL_GRAPH_LAUNCH;
}

// False if the entry cannot be read. Call it only once the driver has seen the call.
static inline bool copy_at(const struct call *call, word index, struct copy *copy) {
  if (call->transfer.read_entry) return call->transfer.read_entry(call, index, copy);
  *copy = call->transfer.first;
  return true;
}
