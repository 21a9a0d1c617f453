#include "check.h"

__global__ void rows() {}

int main() {
  rows<<<dim3(1, 100000), 64>>>();
  cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) puts(cudaGetErrorString(status));
  return 0;
}
