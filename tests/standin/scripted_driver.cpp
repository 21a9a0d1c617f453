// A made-up libcuda.so.1 that is also the sanitizer's library, for kernelcheck.
//
// It runs kernelcheck's real callbacks on the CPU. A kernel is a script: the steps of its threads,
// in the order in which they happen. Its fourth argument, a large struct, starts with that.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

#include "../../cudadiag/inject/tracer/checks/kernels/probe.h"
#include "../../cudadiag/inject/tracer/checks/kernels/sanitizer_abi.h"

// ---- Enough of CUDA C++ for one thread at a time

#define __device__
#define __forceinline__ inline
#define __noinline__
#define KNOWS_FILL_SIZE 1
#define ATOMIC(name, result)                                   \
  template <class T, class V> T name(T *place, V value) {      \
    T old = *place;                                            \
    *place = result;                                           \
    return old;                                                \
  }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicSub, old - value)
ATOMIC(atomicOr, old | value)
ATOMIC(atomicMax, std::max<T>(old, value))
ATOMIC(atomicExch, value)
template <class T, class V> T atomicCAS(T *place, int expected, V value) {
  return *place == (T)expected ? atomicExch(place, value) : *place;
}
using std::min;
static struct { uint32_t x, y, z; } gridDim, blockDim, blockIdx, threadIdx;
static void __threadfence() {}
static void __threadfence_system() {}
static word __umul64hi(word a, word b) { return (unsigned __int128)a * b >> 64; }
static word grid_number() { return 1; }
static int __ffs(uint32_t bits) { return __builtin_ffs(bits); }
static int __clz(uint32_t bits) { return __builtin_clz(bits); }
static cell load_cell(const cell *place) { return *place; }
static cell exchange_cell(cell *place, const cell &value) { return atomicExch(place, value); }

#include "../../cudadiag/inject/tracer/checks/kernels/gpu/callbacks.cu"

// ---- The driver

enum { OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700 };
enum { END, ACCESS, BARRIER, WARP_BARRIER, OTHER_BARRIER, FAULT, TENSOR_LOAD };
constexpr word ENTRY = 0x7e0000000000, ALL_MEMORY = 1ull << 32;

struct step {
  word kind, thread, offset, address, size, flags, value;
};

static char context, *memory, *next_free;
static int sticky;
static word in_use;
static void (*callback)(void *, uint32_t, uint32_t, const void *);
static bool listens_for_launches, is_patched, is_launching;
static word given_probe;

static word capacity() {
  const char *megabytes = getenv("STANDIN_MEGABYTES");
  return megabytes ? atol(megabytes) << 20 : 128 << 20;
}

static word latest_map[16];

static void play(const step &now) {
  word block = now.thread / blockDim.x;
  blockIdx = {uint32_t(block % gridDim.x), uint32_t(block / gridDim.x), 0};
  threadIdx = {uint32_t(now.thread % blockDim.x), 0, 0};
  word value[4] = {now.value};
  auto data = now.flags & FLAG_READ ? nullptr : (const uint8_t *)value;
  if (now.kind == ACCESS) on_access(given_probe, ENTRY + now.offset, now.address, now.size, now.flags, data);
  if (now.kind == BARRIER) on_barrier(given_probe, 0, 0, 0);
  if (now.kind == WARP_BARRIER) on_warp_barrier(given_probe);
  if (now.kind == OTHER_BARRIER) on_other_barrier(given_probe);
  if (now.kind == TENSOR_LOAD)
    on_tensor_load(given_probe, ENTRY, latest_map, 0, 0, now.size, now.value, 0, 0, 0, 2, 0, 0, now.flags);
}

extern "C" {
int cuInit(unsigned) { return 0; }
int cuGetExportTable(void *, void *) { return 1; }  // NVRTC asks, for its cache
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Stand-in"), 0; }
int cuDeviceTotalMem_v2(word *bytes, int) { return *bytes = capacity(), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int) { return *value = attribute == 75 ? 9 : 0, 0; }
int cuCtxGetCurrent(void **current) { return *current = &context, 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuCtxPushCurrent_v2(void *) { return 0; }
int cuCtxPopCurrent_v2(void **current) { return cuCtxGetCurrent(current); }
int cuCtxSynchronize() { return sticky; }
int cuStreamCreate(word *stream, unsigned) { return *stream = 16, 0; }
int cuStreamQuery(word) { return sticky; }
int cuStreamSynchronize(word) { return sticky; }
int cuEventCreate(void **event, unsigned) { return *event = &context, 0; }
int cuEventDestroy_v2(void *) { return 0; }
int cuEventRecord(void *, word) { return sticky; }
int cuEventQuery(void *) { return sticky; }
int cuMemGetInfo_v2(word *free, word *total) { return *free = capacity() - in_use, *total = capacity(), 0; }
int cuMemHostAlloc(void **address, word size, unsigned) { return *address = malloc(size), 0; }

// As on a GPU, a buffer starts right after the one before, if that fills its last 512 bytes.
static struct { char *start; word size; } buffers[1024];
int cuMemAlloc_v2(char **address, word size) {
  static int count;
  if (size > capacity() - in_use) return OUT_OF_MEMORY;
  if (!memory)
    next_free = memory = (char *)mmap(0, ALL_MEMORY, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  buffers[count++] = {*address = next_free, size};
  next_free += (size + 511) / 512 * 512;
  in_use += size;
  return 0;
}
int cuMemFree_v2(char *address) {
  for (auto &buffer : buffers)
    if (buffer.start == address) in_use -= buffer.size;
  return sticky;
}
int cuMemsetD8Async(void *to, int value, word size, word) { return memset(to, value, size), sticky; }
int cuMemcpyHtoDAsync_v2(void *to, void *from, word size, word) { return memcpy(to, from, size), sticky; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, word size, word) {
  if (!sticky) memcpy(to, from, size);
  return sticky;
}
int cuTensorMapEncodeTiled(word *map, int, int, word address, const word *sizes) {
  latest_map[0] = address;
  latest_map[1] = sizes[1];
  return memcpy(map, latest_map, sizeof latest_map), 0;
}

int cuModuleLoadData(void **module, const char *) {
  const char *text = getenv("STANDIN_CUBIN");
  loaded_module loaded = {&context, &sticky, text ? strlen(text) : 0, text};
  if (text && callback) callback(nullptr, DOMAIN_RESOURCE, MODULE_LOADED, &loaded);
  return *module = &sticky, 0;
}
int cuModuleGetFunction(char **function, void *, const char *name) { return *function = strdup(name), 0; }
int cuFuncGetModule(void **module, void *) { return *module = &sticky, 0; }
int cuFuncGetName(const char **name, const char *function) { return *name = function, 0; }
int cuFuncGetParamInfo(void *, word index, word *offset, word *size) {
  return *offset = 8 * index, *size = index == 3 ? 20000 : 8, index >= 4;
}

int cuLaunchKernel(char *function, unsigned gx, unsigned gy, unsigned, unsigned bx, unsigned, unsigned,
                   unsigned, void *, void **arguments, void **) {
  if (sticky) return sticky;
  gridDim = {gx, gy, 1};
  blockDim = {bx, 1, 1};
  given_probe = 0x7f0000001234;  // rubbish, as a launch with no data may have
  beginning_launch launch = {&context, nullptr, nullptr, &sticky, function, function};
  is_launching = true;  // a real patch would now hang
  if (listens_for_launches) callback(nullptr, DOMAIN_LAUNCH, LAUNCH_BEGINS, &launch);
  is_launching = false;
  for (const step *now = *(const step **)arguments[3]; now->kind != END && !sticky; ++now) {
    if (is_patched) play(*now);
    if (now->kind == FAULT) sticky = ILLEGAL_ADDRESS;
  }
  return 0;
}

// ---- The sanitizer's library

int sanitizerSubscribe(void **subscriber, decltype(callback) function, void *) {
  if (getenv("STANDIN_PROFILER")) return 6;
  return *subscriber = &context, callback = function, 0;
}
int sanitizerEnableCallback(uint32_t is_on, void *, uint32_t domain, uint32_t) {
  if (domain == DOMAIN_LAUNCH) listens_for_launches = is_on;
  return 0;
}
int sanitizerAddPatchesFromFile(const char *path, void *) {
  FILE *file = fopen(path, "r");
  return !file || fclose(file);
}
int sanitizerPatchInstructions(int, void *, const char *) { return 0; }
int sanitizerPatchModule(void *) { return atomicExch(&is_patched, true) || is_launching; }
int sanitizerUnpatchModule(void *) { return !atomicExch(&is_patched, false); }
int sanitizerGetFunctionPcAndSize(void *, const char *, word *pc, word *size) { return *pc = ENTRY, *size = 0; }
int sanitizerSetLaunchCallbackData(void *, void *, void *, word data) { return given_probe = data, 0; }
}
