// A made-up libcuda.so.1 for real launchers. It reads each kernel's layout from real GPU code, and
// a launch's arguments as a driver must, but it runs no kernel. Its memory is the host's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef uint64_t word;
enum { INVALID_VALUE = 1, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, PARAMETER_INFO = 0x17 };

struct kernel {
  char *name;
  word count, offsets[128], sizes[128];
};
static char context;
static int sticky;

int cuInit(unsigned flags) { return flags; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }
int cuDeviceGetName(char *name, int size, int device) { return strncpy(name, "Launching stand-in", size), device; }
int cuDeviceTotalMem_v2(word *bytes, int device) { return *bytes = 1ull << 33, device; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  static const int values[256] = {[1] = 1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152,
                                  [10] = 32, [16] = 132, [75] = 9, [97] = 232448};
  return *value = values[attribute % 256], device;
}
int cuCtxGetCurrent(void **current) { return *current = &context, 0; }
int cuCtxGetDevice(int *device) { return *device = 0; }
int cuCtxSetCurrent(void *given) { return given != &context; }
int cuDevicePrimaryCtxRetain(void **given, int device) { return *given = &context, device; }
int cuCtxSynchronize(void) { return sticky; }
int cuStreamCreate(void **handle) { return !(*handle = malloc(1)); }
int cuEventCreate(void **handle) { return cuStreamCreate(handle); }
#define ACCEPT(name) int name(void) { return 0; }
ACCEPT(cuEventRecord) ACCEPT(cuEventDestroy_v2) ACCEPT(cuStreamWaitEvent) ACCEPT(cuStreamQuery)
ACCEPT(cuCtxPushCurrent_v2) ACCEPT(cuCtxPopCurrent_v2) ACCEPT(cuMemsetD8Async)
int cuGetExportTable(void) { return NOT_FOUND; }  // NVRTC asks

// The nth buffer is at 0x200000000000 plus n times 256 MiB, so that a made-up log can name it.
int cuMemAlloc_v2(void **address, word size) {
  static word count;
  void *wish = (void *)(0x200000000000 + (count++ << 28));
  return (*address = mmap(wish, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != wish;
}
int cuPointerGetAttribute(word *answer, int attribute, word address) { return *answer = address, !attribute; }
int cuMemFree_v2(void *address) { return !address; }

static int read_cubin(const char *image, struct kernel *kernel) {
  const Elf64_Ehdr *header = (const void *)image;
  const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
  for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; ++section) {
    const char *name = image + sections[header->e_shstrndx].sh_offset + section->sh_name;
    if (strncmp(name, ".nv.info.", 9) || strcmp(name + 9, kernel->name)) continue;
    const uint16_t *at = (const void *)(image + section->sh_offset), *end = at + section->sh_size / 2;
    for (; at < end; at += 2 + ((*at & 255) == 4 ? at[1] / 2 : 0))
      if (*at >> 8 == PARAMETER_INFO) kernel->offsets[at[4]] = at[5], kernel->sizes[at[4]] = at[7] >> 2, ++kernel->count;
    return 0;
  }
  return NOT_FOUND;
}

static int read_ptx(const char *text, struct kernel *kernel) {
  char entry[4096];
  snprintf(entry, sizeof entry, ".entry %s(", kernel->name);
  if (!(text = strstr(text, entry))) return NOT_FOUND;
  word end = 0;
  for (const char *last = strchr(text, ')'); (text = strstr(text + 1, ".param .")) && text < last;) {
    word size = atoi(text + 9) / 8, offset = (end + size - 1) / size * size;
    kernel->offsets[kernel->count] = offset, kernel->sizes[kernel->count++] = size, end = offset + size;
  }
  return 0;
}

int cuModuleLoadData(void **module, const char *image) {
  const Elf64_Ehdr *header = (const void *)image;
  word size = memcmp(image, ELFMAG, 4) ? strlen(image) + 1 : header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  return *module = memcpy(malloc(size), image, size), 0;
}
int cuModuleLoad(void **module, const char *path) {
  FILE *file = fopen(path, "rb");
  return !file || !fread(*module = calloc(1, 1 << 26), 1, 1 << 26, file) || fclose(file);
}
int cuModuleUnload(void *module) { return !module; }
int cuModuleGetFunction(struct kernel **kernel, const char *module, const char *name) {
  (*kernel = calloc(1, sizeof **kernel))->name = strdup(name);
  return (memcmp(module, ELFMAG, 4) ? read_ptx : read_cubin)(module, *kernel);
}
int cuLibraryLoadData(void **library, const char *image) { return cuModuleLoadData(library, image); }
int cuLibraryGetKernel(struct kernel **kernel, const char *library, const char *name) {
  return cuModuleGetFunction(kernel, library, name);
}
int cuFuncGetName(const char **name, struct kernel *kernel) { return *name = kernel->name, 0; }
int cuKernelGetName(const char **name, struct kernel *kernel) { return cuFuncGetName(name, kernel); }
int cuFuncGetAttribute(int *value, int attribute, void *kernel) { return *value = attribute ? 0 : 1024, !kernel; }
int cuFuncGetParamInfo(struct kernel *kernel, word index, word *offset, word *size) {
  return index < kernel->count ? *offset = kernel->offsets[index], *size = kernel->sizes[index], 0 : INVALID_VALUE;
}
int cuKernelGetParamInfo(struct kernel *kernel, word index, word *offset, word *size) {
  return cuFuncGetParamInfo(kernel, index, offset, size);
}

// The kernel that STANDIN_FAULTS names kills the context.
static int launch(struct kernel *kernel, void **arguments, void **extra) {
  static char copy[1 << 15];
  const char *faulty = getenv("STANDIN_FAULTS");
  if (sticky || (kernel->count && !arguments && !extra)) return sticky ? sticky : INVALID_VALUE;
  for (word i = 0; arguments && i < kernel->count; ++i) memcpy(copy + kernel->offsets[i], arguments[i], kernel->sizes[i]);
  if (faulty && strstr(kernel->name, faulty)) sticky = ILLEGAL_ADDRESS;
  return 0;
}
int cuLaunchKernel(struct kernel *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
  (void)stream, (void)shared;
  return !gx || !gy || !gz || bx * by * bz > 1024 ? INVALID_VALUE : launch(kernel, arguments, extra);
}
int cuLaunchKernelEx(void *config, struct kernel *kernel, void **arguments, void **extra) {
  return config ? launch(kernel, arguments, extra) : INVALID_VALUE;
}

static int succeed(void) { return 0; }
int cuGetProcAddress_v2(const char *name, void **function, int version, word flags, int *status) {
  void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *(*look_up)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
  char newer[256];
  snprintf(newer, sizeof newer, "%s_v2", name);
  if (!(*function = look_up(self, newer)) && !(*function = look_up(self, name))) *function = succeed;
  if (status) *status = 0;
  return (void)version, (void)flags, dlerror(), 0;
}
