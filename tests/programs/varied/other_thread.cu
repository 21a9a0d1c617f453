#include "check.h"
#include <thread>

__global__ void tally(int *bins, int value) { bins[value] += 1; }

static void work(int *bins) {
  tally<<<1, 1>>>(bins, 256);
}

int main() {
  int *bins, host[256];
  CHECK(cudaMalloc(&bins, sizeof host));
  std::thread(work, bins).join();
  CHECK(cudaMemcpy(host, bins, sizeof host, cudaMemcpyDeviceToHost));
  return failures;
}
