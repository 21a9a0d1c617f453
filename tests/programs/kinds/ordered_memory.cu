// Scratch memory that one stream allocates and another uses.
#include "mistake.h"

__global__ void fill(int *cells) { cells[threadIdx.x] = 1; }

int main(int argc, char **argv) {
  cudaStream_t owner, user;
  cudaEvent_t ready;
  int *cells;
  CHECK(cudaStreamCreate(&owner));
  CHECK(cudaStreamCreate(&user));
  CHECK(cudaEventCreate(&ready));
  CHECK(cudaMallocAsync(&cells, 256, owner));
  CHECK(cudaEventRecord(ready, owner));
  if (!MISTAKE("early")) CHECK(cudaStreamWaitEvent(user, ready));
  fill<<<1, 64, 0, user>>>(cells);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFreeAsync(cells, owner));
  return failures;
}
