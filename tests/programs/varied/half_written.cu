#include "check.h"

__global__ void fill(int *out) { out[threadIdx.x] = 1; }

int main() {
  int host[64], *out;
  CHECK(cudaMalloc(&out, sizeof host));
  fill<<<1, 32>>>(out);
  CHECK(cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost));
  return failures;
}
