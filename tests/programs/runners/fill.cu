// Overflows when its argument is below 64, unless FIXED is set.
#include <cstdlib>

__global__ void fill(int *out, int n) {
  if (threadIdx.x < n) out[threadIdx.x] = 1;
}

int main(int, char **arguments) {
  int *out, size = atoi(arguments[1]);
  cudaMalloc(&out, size * sizeof(int));
  fill<<<1, 64>>>(out, getenv("FIXED") ? size : 64);
  return cudaDeviceSynchronize() != cudaSuccess;
}
