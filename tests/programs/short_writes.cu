// Kernels whose last act is a bad write, so a warp may end before its fault arrives.
// Usage: short_writes KIND BLOCKS
#include <cstdlib>
#include <string>

__global__ void store(float *to, size_t offset) { to[offset + threadIdx.x] = 1; }
__global__ void store_through(float **to) { (*to)[threadIdx.x] = 1; }

int main(int, char **arguments) {
  std::string kind = arguments[1];
  int blocks = std::atoi(arguments[2]);
  float *buffer, host[32];
  cudaMalloc(&buffer, 1024);
  cudaMemset(buffer, 0, 1024);
  if (kind == "null") store<<<blocks, 32>>>(nullptr, 1);
  if (kind == "stored-null") store_through<<<blocks, 32>>>((float **)buffer);
  if (kind == "host") store<<<blocks, 32>>>(host, 0);
  if (kind == "far") store<<<blocks, 32>>>(buffer, size_t(1) << 36);
  if (kind == "misaligned") store<<<blocks, 32>>>((float *)((char *)buffer + 1), 0);
  return cudaDeviceSynchronize() != cudaSuccess;
}
