#include "check.h"

__global__ void reduce(int *out) {
  __shared__ int part[256];
  int t = threadIdx.x;
  part[t] = t;
  __syncthreads();
  for (int step = 128; step; step /= 2)
    if (t < step) part[t] += part[t + step];
  if (t == 0) *out = part[0];
}

int main() {
  int *out;
  CHECK(cudaMalloc(&out, sizeof(int)));
  reduce<<<1, 256>>>(out);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
