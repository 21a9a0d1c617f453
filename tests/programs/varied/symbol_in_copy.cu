#include "check.h"

static __device__ unsigned matches;

__global__ void search() { atomicAdd(&matches, 1); }

int main() {
  unsigned found = 0;
  search<<<1, 32>>>();
  CHECK(cudaMemcpy(&found, &matches, sizeof found, cudaMemcpyDeviceToHost));
  return failures;
}
