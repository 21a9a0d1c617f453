// Launches of kernels and of graphs.
#include "calls.h"

#include <string.h>

enum { FIRST_LAUNCH_LINES = 32, MAP_INTERVAL_NS = 200000000, COOPERATIVE_ARITY = 10 };

// These check their own pointers, so their kernels are never given the host's.
static bool is_from_a_framework(const struct call *call) {
  enum library caller = calling_library(call->origin.native_stack);
  return caller == PYTORCH || (call->origin.python_stack && is_math_library(caller));
}

// A core dump ends the process with no failed call, so the map must be fresh before any launch
// faults. Reading it is slow: after the first few lines that launch, it is rationed by time.
static void refresh_maps(const struct call *call) {
  static word lines, last_time;
  word line = site_key(UNIQUE_SALT, &call->origin);
  if (call->site.is_repeat || is_from_a_framework(call) || peek_table(line)) return;
  lock_trace();
  *table_entry(line) = true;
  unlock_trace();
  if (__atomic_fetch_add(&lines, 1, __ATOMIC_RELAXED) >= FIRST_LAUNCH_LINES &&
      call->origin.time - __atomic_load_n(&last_time, __ATOMIC_RELAXED) < MAP_INTERVAL_NS)
    return;
  __atomic_store_n(&last_time, call->origin.time, __ATOMIC_RELAXED);
  snapshot_maps(false);
}

static void prepare_launch(struct call *call) {
  if (call->launch.kernel) prepare_kernel(call->launch.kernel);
  refresh_maps(call);
}

static void decode_launch(struct call *call) {
  struct launch_call *launch = &call->launch;
  launch->kernel = ARGUMENT(0);
  launch->given.shape = (struct launch_shape){.grid = {ARGUMENT(1), ARGUMENT(2), ARGUMENT(3)},
                                              .block = {ARGUMENT(4), ARGUMENT(5), ARGUMENT(6)},
                                              .shared = ARGUMENT(7)};
  launch->given.stream = ARGUMENT(8);
  launch->arguments = POINTER(9);
  launch->given.is_cooperative = call->hook->arity == COOPERATIVE_ARITY;
  launch->extra = launch->given.is_cooperative ? NULL : POINTER(10);
  launch->is_described = true;
}

static void decode_launch_ex(struct call *call) {
  const struct launch_config *config = POINTER(0);
  struct launch_call *launch = &call->launch;
  launch->kernel = ARGUMENT(1);
  launch->arguments = POINTER(2);
  launch->extra = POINTER(3);
  if (!config) return;
  launch->given = (struct launch_details){.shape = config->shape, .stream = config->stream};
  launch->is_described = true;
}

void describe_launch(struct call *call) {
  if (!call->launch.is_described) return;
  describe_kernel(call);
  set_details(call, &call->launch.given, sizeof call->launch.given);
  call->keep = true;
}

// Only an accepted launch proves that its attributes are readable.
static void finish_launch_ex(struct call *call) {
  const struct launch_config *config = POINTER(0);
  for (unsigned i = 0; !call->result && config && i < config->attribute_count; ++i) {
    const struct launch_attribute *each = &config->attributes[i];
    if (each->id == ATTRIBUTE_COMPLETION_EVENT) call->launch.start_event = each->event;
    if (each->id == ATTRIBUTE_PROGRAMMATIC_EVENT) call->launch.trigger_event = each->event;
    if (each->id == ATTRIBUTE_PROGRAMMATIC_ORDER) call->launch.is_dependent = each->is_allowed;
    if (each->id == ATTRIBUTE_COOPERATIVE) call->launch.given.is_cooperative = each->is_allowed;
    if (each->id == ATTRIBUTE_CLUSTER_DIMENSION)
      memcpy(call->launch.given.cluster, each->cluster, sizeof each->cluster);
  }
  describe_launch(call);
}

// A core dump may end the process inside the launch, so what it runs is recorded first.
static void prepare_graph_launch(struct call *call) {
  struct graph_call *graph = &call->graph;
  refresh_maps(call);
  graph->handle = ARGUMENT(0);
  graph->object = find_graph(graph->handle);
  if (graph->object) graph->has_stale_pointer = record_replay(graph->object, &call->origin);
}

static void finish_graph_launch(struct call *call) {
  keep_arguments(call);
  if (call->result || call->graph.object) return;
  call->graph.object = add_graph(call->graph.handle);
  if (call->graph.object) update_executable(call->graph.object, NULL);
}

ROLE(launch, CALL_LAUNCH, FORMAT_LAUNCH, decode_launch, prepare_launch, .finish = describe_launch);
ROLE(launch_ex, CALL_LAUNCH, FORMAT_LAUNCH, decode_launch_ex, prepare_launch,
     .finish = finish_launch_ex);
ROLE(graph_launch, CALL_GRAPH_LAUNCH, FORMAT_GRAPH_LAUNCH, .prepare = prepare_graph_launch,
     .finish = finish_graph_launch);
