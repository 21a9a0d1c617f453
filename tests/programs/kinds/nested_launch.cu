// Correct, but only memcheck can check a program that launches kernels from the GPU.
#include "check.h"

__global__ void refine(float *cells) { cells[threadIdx.x] = 2; }

__global__ void split(float *cells) { refine<<<1, 16>>>(cells + 16 * threadIdx.x); }

int main() {
  float *cells;
  CHECK(cudaMalloc(&cells, 64 * sizeof(float)));
  split<<<1, 4>>>(cells);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
