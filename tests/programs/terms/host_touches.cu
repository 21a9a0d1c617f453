// Finds the largest of some readings, and keeps a handler for a page that it protects itself.
#include <algorithm>
#include <csignal>
#include <sys/mman.h>
#include <thrust/device_vector.h>

#include "mistake.h"

static char *page;
static void allow(int, siginfo_t *info, void *) {
  if (info->si_addr != page)
    signal(SIGSEGV, SIG_DFL);
  else
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

int main(int argc, char **argv) {
  thrust::device_vector<float> readings(5000, 1.5f);
  if (MISTAKE("handled") || MISTAKE("handled-then-wrong")) {
    page = (char *)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {};
    action.sa_sigaction = allow;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, nullptr);
    *(volatile char *)page = 1;
  }
  float *raw = thrust::raw_pointer_cast(readings.data()), *pooled;
  CHECK(cudaMallocAsync(&pooled, 400, 0));
  CHECK(cudaDeviceSynchronize());
  if (MISTAKE("raw") || MISTAKE("handled-then-wrong"))
    printf("%f\n", *std::max_element(raw, raw + 5000));
  if (MISTAKE("pooled")) printf("%f\n", pooled[3]);
  CHECK(cudaFreeAsync(pooled, 0));
  printf("finished %f\n", (float)readings[0]);
  return failures;
}
