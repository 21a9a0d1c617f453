#include "check.h"

float samples[64];

__global__ void total(const float *in, float *sum) { atomicAdd(sum, in[threadIdx.x]); }

int main() {
  float *sum;
  CHECK(cudaMalloc(&sum, sizeof(float)));
  total<<<1, 64>>>(samples, sum);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
