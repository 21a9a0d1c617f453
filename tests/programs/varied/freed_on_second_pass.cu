#include "check.h"

__global__ void step(const float *state, float *out) { out[threadIdx.x] = state[threadIdx.x]; }

int main() {
  float *out, *state;
  CHECK(cudaMalloc(&out, 512));
  CHECK(cudaMalloc(&state, 512));
  for (int pass = 0; pass < 2; ++pass) {
    step<<<1, 32>>>(state, out);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(state));
  }
  return failures;
}
