#include "check.h"

int main() {
  const size_t n = 1 << 16, half = n / 2 * sizeof(float);
  float *host, *device;
  CHECK(cudaMallocHost(&host, n * sizeof(float)));
  CHECK(cudaMalloc(&device, n * sizeof(float)));
  cudaMemcpyAsync(host, device + half, half, cudaMemcpyDeviceToHost);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
