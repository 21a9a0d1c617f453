#include "check.h"

__global__ void shift(int *out, const int *in) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i - 1];
}

int main() {
  int *in, *out;
  CHECK(cudaMalloc(&in, 512 * sizeof(int)));
  CHECK(cudaMalloc(&out, 512 * sizeof(int)));
  shift<<<2, 256>>>(out, in);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
