// A made-up pipeline for the stand-in driver: upload, launch and download in four streams, with all
// the right waits and no wait by the host. Prints microseconds an operation, and its peak in kilobytes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef uint64_t word;
int cuInit(), cuStreamCreate(), cuEventCreate(), cuMemAlloc_v2(), cuMemHostAlloc(), cuMemcpyAsync(),
    cuLaunchKernel(), cuEventRecord(), cuStreamWaitEvent(), cuCtxSynchronize();

int main(int count, char **arguments) {
  static const char kernel[] = "step\0\10\10\10\10\0";
  word streams[4], done, gpu, source, target, rounds = atol(arguments[count - 1]) / 3, peak = 0;
  cuInit(0), cuEventCreate(&done, 0), cuMemAlloc_v2(&gpu, 1L << 20);
  cuMemHostAlloc(&source, 1L << 20, 0), cuMemHostAlloc(&target, 1L << 20, 0);
  for (int i = 0; i < 4; ++i) cuStreamCreate(&streams[i], 1);
  clock_t start = clock();
  for (word i = 0; i < rounds; ++i) {
    word stream = streams[i % 4], at = i % 64 * 1024, part = gpu + at;
    cuMemcpyAsync(part, source + at, 1024L, stream);
    cuStreamWaitEvent(stream, done, 0);
    cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, stream, (void *[]){&part, &i}, NULL);
    cuEventRecord(done, stream);
    cuMemcpyAsync(target + at, part, 1024L, stream);
  }
  cuCtxSynchronize();
  char line[256];
  for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
    sscanf(line, "VmHWM: %lu", &peak);
  printf("%f %lu\n", (double)(clock() - start) / (3 * rounds), peak);
}
