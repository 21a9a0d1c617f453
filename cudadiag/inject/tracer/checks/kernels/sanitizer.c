// Talks to the sanitizer's library, which patches a module so that it calls gpu/callbacks.cu.
#include "kernels.h"
#include "sanitizer_abi.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_CUBIN = 128 << 20 };

static const struct {
  int instruction;
  const char *callback;
  int first_arch;
} patches[] = {
    {AT_GLOBAL_ACCESS, "on_access", 0},
    {AT_BARRIER, "on_barrier", 0},
    {AT_SYNCWARP, "on_warp_barrier", 0},
    {AT_SHUFFLE, "on_warp_barrier", 0},
    // Between these, memory on the GPU's heap passes from one thread to another.
    {AT_MALLOC, "on_other_barrier", 0},
    {AT_ALIGNED_MALLOC, "on_other_barrier", 0},
    {AT_FREE, "on_other_barrier", 0},
    {AT_ASYNC_COPY, "on_async_copy", 80},
    {AT_MEMORY_BARRIER, "on_other_barrier", 80},
    {AT_CLUSTER_ARRIVE, "on_other_barrier", 90},
    {AT_CLUSTER_WAIT, "on_other_barrier", 90},
    {AT_BULK_LOAD, "on_bulk_load", 90},
    {AT_BULK_STORE, "on_bulk_store", 90},
    {AT_BULK_REDUCTION, "on_bulk_store", 90},
};

struct cubin {
  word number, size;
  bool is_searched;
  char bytes[];
};

__thread bool is_serving_library;
static __thread struct checked_launch *armed;
static __thread word armed_probe;
static void *library, *subscriber;
static int arch;  // of the context whose launch is armed
static struct map cubins, contexts_with_callbacks;  // these need the trace's lock

static bool succeeds(int result) {
  if (result && !launch_counts()->failure) launch_counts()->failure = (unsigned)result;
  return !result;
}

#define ASK_SANITIZER(name, signature, ...)                       \
  ({                                                              \
    static int(*target) signature;                                \
    if (!target && library) target = quiet_dlsym(library, #name); \
    succeeds(target ? target(__VA_ARGS__) : FUNCTION_MISSING);    \
  })

static void keep_cubin(const struct loaded_module *loaded) {
  if (is_serving_library || !loaded->cubin || loaded->size > LARGEST_CUBIN) return;
  struct cubin *copy = malloc(sizeof *copy + loaded->size);
  if (!copy) return;
  *copy = (struct cubin){.size = loaded->size};
  memcpy(copy->bytes, loaded->cubin, loaded->size);
  lock_trace();
  if (!map_put(&cubins, (word)loaded->module, copy)) free(copy);
  unlock_trace();
}

word save_code(void *module) {
  lock_trace();
  struct cubin *cubin = map_get(&cubins, (word)module);
  if (cubin && !cubin->number) {
    char path[PATH_MAX];
    word number = next_id();
    snprintf(path, sizeof path, "%s/%d-%llu.cubin", trace_folder(), getpid(),
             (unsigned long long)number);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(file, cubin->bytes, cubin->size) == (ssize_t)cubin->size) cubin->number = number;
    close(file);
  }
  word number = cubin ? cubin->number : 0;
  unlock_trace();
  return number;
}

// The linker adds the device runtime's launch only to code that calls it.
static void note_launches_from_gpu(void *module) {
  static const char *const names[] = {".text.__cudaCDP2LaunchDevice", ".text.cudaLaunchDevice"};
  bool is_found = false;
  lock_trace();
  struct cubin *cubin = map_get(&cubins, (word)module);
  for (size_t i = 0; cubin && !cubin->is_searched && i < COUNT(names); ++i)
    is_found |= memmem(cubin->bytes, cubin->size, names[i], strlen(names[i])) != NULL;
  if (cubin) cubin->is_searched = true;
  unlock_trace();
  if (is_found) note_feature("launches-from-gpu");
}

static void forget(struct map *map, void *key) {
  lock_trace();
  free(map_take(map, (word)key));
  unlock_trace();
}

static void follow_memory(uint32_t event, const struct allocated_memory *memory) {
  if (!(memory->flags & DRIVERS_OWN_MEMORY)) return;
  if (event == MEMORY_FREED) remove_driver_memory(memory->address);
  else add_driver_memory((struct range){memory->address, memory->address + memory->size});
}

static void follow_resource(uint32_t event, const void *data) {
  const struct loaded_module *loaded = data;  // an ending context is named in the same place
  if (event == MODULE_LOADED) keep_cubin(loaded);
  if (event == MODULE_UNLOADING) forget(&cubins, loaded->module);
  if (event == MEMORY_ALLOCATED || event == MEMORY_FREED) follow_memory(event, data);
  if (event == CONTEXT_ENDING) {
    forget(&contexts_with_callbacks, loaded->context);
    forget_probe_memory(loaded->context);
  }
}

// An older sanitizer refuses this, and can still check the rest. None shows a store's box.
static void patch_tensor_loads(void *module) {
  int (*add)(int, void *, const char *) = quiet_dlsym(library, "sanitizerPatchInstructions");
  add(AT_TENSOR_LOAD, module, "on_tensor_load");
}

static bool patch(void *module, bool has_tensor_maps) {
  for (size_t i = 0; i < COUNT(patches); ++i)
    if (arch >= patches[i].first_arch &&
        !ASK_SANITIZER(sanitizerPatchInstructions, (int, void *, const char *),
                       patches[i].instruction, module, patches[i].callback))
      return false;
  if (has_tensor_maps) patch_tensor_loads(module);
  return ASK_SANITIZER(sanitizerPatchModule, (void *), module);
}

static void begin_launch(const struct beginning_launch *launch) {
  struct checked_launch *checked = armed;
  armed = NULL;
  if (!checked || launch->module != checked->module) return;
  checked->has_probe =
      ASK_SANITIZER(sanitizerSetLaunchCallbackData, (void *, void *, void *, word), launch->handle,
                    launch->function, launch->stream_handle, armed_probe);
}

static void on_event(void *unused, uint32_t domain, uint32_t event, const void *data) {
  (void)unused;
  if (domain == DOMAIN_LAUNCH) begin_launch(data);
  else follow_resource(event, data);
}

static bool listen_for(uint32_t domain, uint32_t event, bool is_wanted) {
  return ASK_SANITIZER(sanitizerEnableCallback, (uint32_t, void *, uint32_t, uint32_t), is_wanted,
                       subscriber, domain, event);
}

void subscribe_to_sanitizer(void) {
  static const uint32_t events[] = {CONTEXT_ENDING, MODULE_LOADED, MODULE_UNLOADING,
                                    MEMORY_ALLOCATED, MEMORY_FREED};
  library = dlopen(getenv("CUDADIAG_KERNELCHECK"), RTLD_NOW);
  if (!ASK_SANITIZER(sanitizerSubscribe, (void **, void *, void *), &subscriber, on_event, NULL))
    return;
  for (size_t i = 0; i < COUNT(events); ++i) listen_for(DOMAIN_RESOURCE, events[i], true);
}

bool load_callbacks(void *context) {
  if (!subscriber) return false;
  int device = current_device();
  arch = 10 * device_attribute(device, DEVICE_MAJOR) + device_attribute(device, DEVICE_MINOR);
  lock_trace();
  bool is_loaded = map_get(&contexts_with_callbacks, (word)context);
  unlock_trace();
  if (is_loaded) return true;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/callbacks-%d", trace_folder(), arch);
  if (!ASK_SANITIZER(sanitizerAddPatchesFromFile, (const char *, void *), path, context))
    return false;
  lock_trace();
  map_put(&contexts_with_callbacks, (word)context, malloc(1));
  unlock_trace();
  return true;
}

// Patching from inside the launch's callback would hang in any stream but the default one. And a
// callback at every launch would cost a few percent, so it is on only for this one.
bool arm(struct checked_launch *launch, word probe) {
  word function = function_in_context(launch->kernel), size;
  ASK_DRIVER(cuFuncLoad, (word), function);
  if (ASK_DRIVER(cuFuncGetModule, (void **, word), &launch->module, function) ||
      ASK_DRIVER(cuFuncGetName, (const char **, word), &launch->symbol, function) ||
      !patch(launch->module, launch->map_count))
    return false;
  if (!launch->is_librarys) note_launches_from_gpu(launch->module);
  if (ASK_SANITIZER(sanitizerGetFunctionPcAndSize, (void *, const char *, word *, word *),
                    launch->module, launch->symbol, &launch->entry, &size) &&
      listen_for(DOMAIN_LAUNCH, LAUNCH_BEGINS, true)) {
    armed = launch;
    armed_probe = probe | (word)PROBE_TAG << TAG_SHIFT;
    return true;
  }
  unpatch(launch);
  return false;
}

void disarm(void) {
  armed = NULL;
  listen_for(DOMAIN_LAUNCH, LAUNCH_BEGINS, false);
}

void unpatch(const struct checked_launch *launch) {
  ASK_SANITIZER(sanitizerUnpatchModule, (void *), launch->module);
}
