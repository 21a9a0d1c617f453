// What to keep of each kind of call. read/trace/calls.py reads the details back by kind.
#include "tracer.h"

#include <string.h>

enum { UPLOAD_BYTES_KEPT = 256, MAX_TEXT = 1024 };

#define ARGUMENT(n) (call->arguments[n])
#define POINTER(n) ((void *)call->arguments[n])
#define RETURNED(n) (*(const word *)call->arguments[n])

static void detail(struct call *call, word value) { call->details[call->detail_count++] = value; }

static void keep_bytes(struct call *call, const void *bytes, size_t count) {
  call->bytes = bytes;
  call->byte_count = bytes ? count : 0;
}

static void keep_text(struct call *call, const char *text) {
  if (text) keep_bytes(call, text, strnlen(text, MAX_TEXT));
}

int current_device(void) {
  void *context = NULL;
  int device = -1;
  ASK_DRIVER(cuCtxGetCurrent, (void **), &context);
  if (context) ASK_DRIVER(cuCtxGetDevice, (int *), &device);
  return device;
}

void observe_plain(struct call *call) {
  for (unsigned i = 0; i < call->hook->arity; ++i) detail(call, ARGUMENT(i));
}

static void keep_arguments(struct call *call) {
  observe_plain(call);
  call->keep = true;
}

void observe_wait(struct call *call) { keep_arguments(call); }
void observe_graph_launch(struct call *call) { keep_arguments(call); }
void observe_destroy(struct call *call) { keep_arguments(call); }

void observe_begin_capture(struct call *call) {
  keep_arguments(call);
  if (call->result) count_captures(-1);
}

void observe_end_capture(struct call *call) {
  keep_arguments(call);
  count_captures(-1);
}

static bool initialized;

bool cuda_is_initialized(void) { return __atomic_load_n(&initialized, __ATOMIC_RELAXED); }

void observe_init(struct call *call) {
  if (call->result || __atomic_exchange_n(&initialized, true, __ATOMIC_RELAXED)) return;
  call->keep = true;
  describe_devices();
  watch_forked_children();
}

void observe_proc_address(struct call *call) {
  if (!call->result && POINTER(0) && POINTER(1) && RETURNED(1))
    wrap_entry_point(POINTER(0), POINTER(1));
}

static void allocated(struct call *call, word size, const word shape[5]) {
  word available = 0, total = 0;
  if (!call->result && RETURNED(0)) add_allocation(call, RETURNED(0), size, shape);
  if (call->result == RESULT_OUT_OF_MEMORY && current_device() >= 0)
    ASK_DRIVER(cuMemGetInfo_v2, (word *, word *), &available, &total);
  detail(call, size);
  detail(call, available);
  detail(call, total);
}

void observe_allocate(struct call *call) { allocated(call, ARGUMENT(1), NULL); }
void observe_allocate_host(struct call *call) { allocated(call, ARGUMENT(1), NULL); }

void observe_allocate_pitch(struct call *call) {
  word pitch = call->result ? ARGUMENT(2) : RETURNED(1);
  allocated(call, pitch * ARGUMENT(3), (word[5]){ARGUMENT(2), ARGUMENT(3), pitch});
}

// An array descriptor is `dimensions` sizes, then the format and the number of channels.
static void created_array(struct call *call, size_t dimensions) {
  word shape[5] = {0};
  uint32_t element[2];
  if (!POINTER(1)) return;
  memcpy(shape, POINTER(1), dimensions * sizeof(word));
  memcpy(element, (word *)POINTER(1) + dimensions, sizeof element);
  shape[3] = element[0];
  shape[4] = element[1];
  allocated(call, 0, shape);
}

void observe_create_array(struct call *call) { created_array(call, 2); }
void observe_create_array3d(struct call *call) { created_array(call, 3); }

void observe_map(struct call *call) {
  observe_plain(call);
  if (!call->result) add_allocation(call, ARGUMENT(0), ARGUMENT(1), NULL);
}

void observe_register_host(struct call *call) { observe_map(call); }

void observe_release(struct call *call) {
  observe_plain(call);
  if (!call->result) free_allocation(call, ARGUMENT(0), 1);
}

void observe_unmap(struct call *call) {
  observe_plain(call);
  if (!call->result) free_allocation(call, ARGUMENT(0), ARGUMENT(1));
}

void observe_reset(struct call *call) {
  keep_arguments(call);
  if (!call->result) free_device(call, (uint32_t)ARGUMENT(0));
  forget_kernel_layouts();
}

// Padding makes the driver accept a short overrun, so such a call must outlast the history.
static void transferred(struct call *call, word first, word second, word size) {
  keep_arguments(call);
  call->notable =
      passes_allocation_end(first, size) || (second && passes_allocation_end(second, size));
}

void observe_download(struct call *call) { transferred(call, ARGUMENT(1), 0, ARGUMENT(2)); }
void observe_copy(struct call *call) { transferred(call, ARGUMENT(0), ARGUMENT(1), ARGUMENT(2)); }
void observe_fill8(struct call *call) { transferred(call, ARGUMENT(0), 0, ARGUMENT(2)); }
void observe_fill16(struct call *call) { transferred(call, ARGUMENT(0), 0, ARGUMENT(2) * 2); }
void observe_fill32(struct call *call) { transferred(call, ARGUMENT(0), 0, ARGUMENT(2) * 4); }

void observe_fill2d(struct call *call) {
  transferred(call, ARGUMENT(0), 0,
              ARGUMENT(4) ? (ARGUMENT(4) - 1) * ARGUMENT(1) + ARGUMENT(3) : 0);
}

// A small upload may be a struct that carries a host pointer to the GPU.
void observe_upload(struct call *call) {
  transferred(call, ARGUMENT(0), 0, ARGUMENT(2));
  // The source may be device memory, which the driver accepts and we cannot read.
  if (!call->result && ARGUMENT(2) <= UPLOAD_BYTES_KEPT)
    keep_bytes(call, call->scratch, read_own_memory(call->scratch, POINTER(1), ARGUMENT(2)));
}

static void described_copy(struct call *call, size_t description_size) {
  keep_bytes(call, POINTER(0), description_size);
  call->keep = call->notable = true;
}

void observe_copy2d(struct call *call) { described_copy(call, SIZEOF_MEMCPY2D); }
void observe_copy3d(struct call *call) { described_copy(call, SIZEOF_MEMCPY3D); }

void observe_load(struct call *call) {
  bool driver_read_it = !call->result || call->result == RESULT_NO_BINARY_FOR_GPU ||
                        call->result == RESULT_INVALID_PTX ||
                        call->result == RESULT_UNSUPPORTED_PTX_VERSION;
  if (driver_read_it && POINTER(1))
    remember_image(call->result ? 0 : RETURNED(0), POINTER(1), call);
}

void observe_load_file(struct call *call) {
  keep_text(call, POINTER(1));
  remember_image(call->result ? 0 : RETURNED(0), NULL, call);
}

void observe_alias_module(struct call *call) {
  detail(call, image_of(ARGUMENT(1)));
  if (!call->result) alias_image(RETURNED(0), ARGUMENT(1));
}

void observe_unload(struct call *call) {
  (void)call;
  forget_kernel_layouts();
}

void observe_destroy_context(struct call *call) { observe_unload(call); }
void observe_destroy_green(struct call *call) { observe_unload(call); }
void observe_retain_primary(struct call *call) { observe_plain(call); }
void observe_release_primary(struct call *call) { observe_plain(call); }

static void found_kernel(struct call *call, bool context_free) {
  detail(call, image_of(ARGUMENT(1)));
  keep_text(call, POINTER(2));
  if (!call->result) remember_kernel(RETURNED(0), context_free, POINTER(2), ARGUMENT(1));
}

void observe_get_function(struct call *call) {
  found_kernel(call, false);
  if (!call->result) prepare_kernel(RETURNED(0));
}

void observe_get_kernel(struct call *call) { found_kernel(call, true); }

void observe_kernel_function(struct call *call) {
  if (!call->result) alias_kernel(RETURNED(0), ARGUMENT(1));
}

void observe_get_global(struct call *call) {
  word address = 0, size = 0;
  // The runtime does not ask for the size, so we ask again.
  int (*ask)(word *, word *, word, word) = call->result ? NULL : driver_function(call->hook->name);
  if (ask) ask(&address, &size, ARGUMENT(2), ARGUMENT(3));
  detail(call, image_of(ARGUMENT(2)));
  detail(call, address);
  detail(call, size);
  keep_text(call, POINTER(3));
  call->keep = true;
}

void observe_launch(struct call *call) {
  struct launch_shape shape = {{ARGUMENT(1), ARGUMENT(2), ARGUMENT(3)},
                               {ARGUMENT(4), ARGUMENT(5), ARGUMENT(6)},
                               ARGUMENT(7)};
  describe_launch(call, ARGUMENT(0), &shape, ARGUMENT(8), POINTER(9),
                  call->hook->arity > 10 ? POINTER(10) : NULL);
}

void observe_launch_ex(struct call *call) {
  const struct launch_config *config = POINTER(0);
  if (config)
    describe_launch(call, ARGUMENT(1), &config->shape, (word)config->stream, POINTER(2),
                    POINTER(3));
}

static void added_kernel_node(struct call *call, bool has_kernel_field) {
  const struct kernel_node *node = POINTER(4);
  if (!node) return;
  void *handle = !node->function && has_kernel_field ? node->kernel : node->function;
  describe_launch(call, (word)handle, &node->shape, 0, node->arguments, node->extra);
}

void observe_kernel_node(struct call *call) { added_kernel_node(call, false); }
void observe_kernel_node_v2(struct call *call) { added_kernel_node(call, true); }
