// stream_driver.c with a GPU of a fixed size, whose memory the host can reach, and with a context
// that dies at the first kernel whose name has STANDIN_ASSERTS_IN, after STANDIN_SKIPS of them.
#define cuMemAlloc_v2 allocate_without_limit
#define cuMemFree_v2 free_nothing
#define cuLaunchKernel launch_nothing
#define cuStreamSynchronize wait_for_nothing
#include "stream_driver.c"
#undef cuMemAlloc_v2
#undef cuMemFree_v2
#undef cuLaunchKernel
#undef cuStreamSynchronize

enum { OUT_OF_MEMORY = 2, ASSERTED = 710, PAGE = 4096 };
static _Atomic word used;
static _Atomic int lasting_error, launches;

int cuMemGetInfo_v2(word *available, word *total) { return cuDeviceTotalMem_v2(total), *available = *total - used, 0; }

int cuMemAlloc_v2(char **address, word size) {
  word available, total, *start;
  cuMemGetInfo_v2(&available, &total);
  if (size > available || map((void **)&start, PAGE + size, PROT_READ | PROT_WRITE)) return OUT_OF_MEMORY;
  used += *start = size;
  return *address = (char *)start + PAGE, 0;
}

int cuMemFree_v2(char *address) {
  word *start = (word *)(address - PAGE);
  used -= *start;
  return munmap(start, PAGE + *start);
}

int cuLaunchKernel(const char *name) {
  const char *fatal = getenv("STANDIN_ASSERTS_IN"), *skips = getenv("STANDIN_SKIPS");
  if (lasting_error || !fatal || !strstr(name, fatal) || launches++ < (skips ? atoi(skips) : 0)) return lasting_error;
  fprintf(stderr, "/pytorch/aten/src/ATen/native/cuda/MadeUp.cu:1: made_up: block: [0,0,0], thread: [0,0,0]"
                  " Assertion `%s` failed.\n", getenv("STANDIN_CONDITION"));
  lasting_error = ASSERTED;
  return 0;
}

int cuStreamSynchronize(void) { return lasting_error ? lasting_error : wait_for_nothing(); }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) { return *flags = 0, *is_active = !device, 0; }
