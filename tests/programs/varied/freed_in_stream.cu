#include "check.h"

__global__ void touch(int *data) { data[threadIdx.x] = 1; }

int main() {
  int *data;
  CHECK(cudaMallocAsync(&data, 256, 0));
  CHECK(cudaFreeAsync(data, 0));
  touch<<<1, 32>>>(data);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
