// The threads past the end of the data leave, though the last block's barrier counts on them.
#include <cuda/barrier>

#include "check.h"

__global__ void smooth(float *data, int n) {
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> gate;
  if (threadIdx.x == 0) init(&gate, blockDim.x);
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  for (int pass = 0; pass < n / 100; ++pass) {
    float left = data[i / 2];
    gate.wait(gate.arrive());
    data[i] += left;
  }
}

int main(int count, char **) {
  float *data;
  CHECK(cudaMalloc(&data, 1024 * sizeof(float)));
  smooth<<<4, 256>>>(data, count > 1 ? 1024 : 1000);
  CHECK(cudaStreamSynchronize(0));
  return failures;
}
