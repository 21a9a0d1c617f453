#include "check.h"
#include <initializer_list>

__global__ void work(int *out) { *out = 1; }

int main() {
  int *pool = nullptr, local;
  for (size_t size = size_t(1) << 50; cudaMalloc(&pool, size) != cudaSuccess; size >>= 10) cudaGetLastError();
  for (int threads : {4096, 2048, 1024}) {
    work<<<1, threads>>>(pool);
    if (cudaGetLastError() == cudaSuccess) break;
  }
  unsigned flags;
  if (cudaHostGetFlags(&flags, &local) != cudaSuccess) cudaGetLastError();
  if (cudaDeviceEnablePeerAccess(1, 0) != cudaSuccess) cudaGetLastError();
  work<<<1, 1>>>(pool);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  return failures;
}
