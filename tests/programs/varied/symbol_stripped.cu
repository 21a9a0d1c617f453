#include "check.h"

__device__ int before[8];
__constant__ int palette[16];
__device__ int after[8];

__global__ void paint(int *out, const int *colours) { out[threadIdx.x] = colours[threadIdx.x % 16] + before[0] + after[0]; }

int main() {
  int *out;
  CHECK(cudaMalloc(&out, 32 * sizeof(int)));
  paint<<<1, 32>>>(out, palette);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
