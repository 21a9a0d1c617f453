// A made-up libcuda.so.1: just enough behaviour to exercise the tracer with no GPU.
// Device addresses are numbers with no memory behind them.
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef uint64_t word;
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NO_BINARY = 209, NOT_FOUND = 500,
       NOT_READY = 600, ILLEGAL_ADDRESS = 700, SLOTS = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { word address, size; } buffers[SLOTS];
static word next_address = 0x700000000000;
static _Atomic int sticky, dump_is_due;

static int covers(word address, word size) {
  int found = 0;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < SLOTS && !found; ++i)
    found = buffers[i].size && address >= buffers[i].address &&
            address + size <= buffers[i].address + buffers[i].size;
  pthread_mutex_unlock(&lock);
  return found;
}

int cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  return flags ? INVALID_VALUE : visible && strcmp(visible, "0") ? NO_DEVICE : 0;
}
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal ? 101 : 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Stand-in %d", device), 0; }
int cuDeviceTotalMem_v2(word *bytes, int device) { return *bytes = 1ull << 33, device; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  static const int values[128] = {[1] = 1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152,
                                  [12] = 65536, [75] = 9, [97] = 232448, [111] = 1024};
  return *value = values[attribute % 128], device;
}
int cuCtxGetCurrent(void **context) { return *context = buffers, 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuMemGetInfo_v2(word *available, word *total) { return *available = 1ull << 32, *total = 1ull << 33, 0; }

int cuMemAlloc_v2(word *address, word size) {
  int result = OUT_OF_MEMORY;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < SLOTS && result && size <= 1ull << 32; ++i) {
    if (buffers[i].size) continue;
    *address = buffers[i].address = next_address;
    next_address += ((buffers[i].size = size) + 1023) / 512 * 512;
    result = 0;
  }
  pthread_mutex_unlock(&lock);
  return result;
}

// The 32-bit ABI that cuGetProcAddress gives to callers that ask for a version before 3.2.
int cuMemAlloc(unsigned *address, unsigned size) { return *address = size, 0; }

int cuMemFree_v2(word address) {
  int result = INVALID_VALUE;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < SLOTS && result; ++i)
    if (buffers[i].size && buffers[i].address == address) buffers[i].size = result = 0;
  pthread_mutex_unlock(&lock);
  return result;
}

int cuMemcpyHtoD_v2(word to, const void *from, word size) {
  return sticky ? sticky : from && covers(to, size) ? 0 : INVALID_VALUE;
}
int cuMemcpyHtoD_v2_ptds(word to, const void *from, word size) { return cuMemcpyHtoD_v2(to, from, size); }
int cuCtxSynchronize(void) {
  if (getenv("STANDIN_ENDLESS_KERNEL")) sleep(120);
  return sticky;
}

int cuCtxSetCurrent(void *context) { return context != buffers; }
int cuCtxPushCurrent_v2(void *context) { return context != buffers; }
int cuCtxPopCurrent_v2(void **context) { return cuCtxGetCurrent(context); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = buffers, device; }
int cuDevicePrimaryCtxRelease_v2(int device) { return device; }
int cuDevicePrimaryCtxReset_v2(int device) {
  dump_is_due = 0;
  return device;
}
int cuCtxDestroy_v2(void *context) { return cuDevicePrimaryCtxReset_v2(context != buffers); }
int cuMemsetD8Async(word to, unsigned char value, word size, void *stream) {
  return sticky ? sticky : covers(to, size) && !value && !stream ? 0 : INVALID_VALUE;
}

// A dump that is due comes only to one who waits for more work. STANDIN_DUMP is its content.
int cuStreamQuery(void *stream) {
  const char *pattern = getenv("CUDA_COREDUMP_FILE");
  if (dump_is_due && pattern) {
    char path[4096];
    const char *mark = strstr(pattern, "%p");
    snprintf(path, sizeof path, "%.*s%d%s", (int)(mark - pattern), pattern, getpid(), mark + 2);
    if (!symlink(getenv("STANDIN_DUMP"), path)) abort();
  }
  return getenv("STANDIN_ENDLESS_KERNEL") || stream ? NOT_READY : sticky;
}

int cuModuleLoadData(void **module, const char *ptx) {
  return *module = buffers, strstr(ptx, "sm_120") ? NO_BINARY : 0;
}
int cuModuleUnload(void *module) { return cuCtxDestroy_v2(module); }
int cuStreamBeginCapture_v2(void *stream, int mode) { return stream || mode; }
int cuStreamEndCapture(void *stream, void **graph) { return stream || graph; }
int cuModuleGetFunction(char **function, void *module, const char *name) {
  static char names[16][64];
  static _Atomic unsigned count;
  return *function = strncpy(names[count++ % 16], name, 63), !module;
}
int cuFuncGetName(const char **name, const char *function) { return *name = function, 0; }
int cuFuncGetAttribute(int *value, int attribute, void *function) {
  return *value = attribute == 0 ? 1024 : attribute == 8 ? 49152 : 0, !function;
}

// Every kernel takes a pointer and an int.
int cuFuncGetParamInfo(void *function, word index, word *offset, word *size) {
  return *offset = index * 8, *size = index ? 4 : 8, function && index < 2 ? 0 : INVALID_VALUE;
}

// A kernel with "fault" in its name kills the context. One with "late" seems to succeed.
int cuLaunchKernel(const char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
  if (sticky) return sticky;
  if (!gx || !gy || !gz || bx * by * bz > 1024 || shared > 49152 || (word)stream > 4096 || !arguments || extra)
    return INVALID_VALUE;
  if (strstr(function, "fault")) sticky = ILLEGAL_ADDRESS;
  if (strstr(function, "late")) dump_is_due = 1;
  return 0;
}

int cuStreamCreate(word *stream, unsigned flags) {
  static _Atomic word last = 16;
  return *stream = ++last, flags > 1;
}
int cuEventRecord(void *event, void *stream) { return event == stream; }
int cuStreamWaitEvent(void *stream, void *event, unsigned flags) { return event == stream || flags; }
int cuStreamSynchronize(void *stream) { return (void)stream, cuCtxSynchronize(); }
int cuStreamSynchronize_ptsz(void *stream) { return cuStreamSynchronize(stream); }
int cuMemcpyHtoDAsync_v2(word to, const void *from, word size, void *stream) {
  return (void)stream, cuMemcpyHtoD_v2(to, from, size);
}

// No real driver has this function. It fails with the sum of its arguments.
int cuFromTheFuture(int a, int b, int c, int d, int e, int f, float g, int h, int i) {
  return a + b + c + d + e + f + (int)g + h + i;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, word flags, int *status) {
  *function = !strcmp(name, "cuMemAlloc") ? (version < 3020 ? (void *)cuMemAlloc : (void *)cuMemAlloc_v2)
              : !strcmp(name, "cuMemcpyHtoD") ? (flags == 2 ? (void *)cuMemcpyHtoD_v2_ptds : (void *)cuMemcpyHtoD_v2)
              : !strcmp(name, "cuGetProcAddress") ? (void *)cuGetProcAddress_v2
              : !strcmp(name, "cuFromTheFuture") ? (void *)cuFromTheFuture
              : !strcmp(name, "cuInit") ? (void *)cuInit : NULL;
  if (status) *status = !*function;
  return *function ? 0 : NOT_FOUND;
}
