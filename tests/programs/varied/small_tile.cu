#include "check.h"

__global__ void stage(float *out) {
  __shared__ float tile[128];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[0];
}

int main() {
  float *out;
  CHECK(cudaMalloc(&out, 256 * sizeof(float)));
  stage<<<1, 256>>>(out);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
