// A memory-bound kernel. Prints the milliseconds that one launch takes.
#include <chrono>
#include <cstdio>

__global__ void triad(float *a, const float *b, const float *c) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  a[i] = b[i] + 3 * c[i];
}

int main() {
  const size_t count = 1 << 24, rounds = 20;
  float *a, *b, *c;
  for (float **each : {&a, &b, &c}) cudaMalloc(each, count * sizeof(float));
  triad<<<count / 256, 256>>>(a, b, c);
  cudaDeviceSynchronize();
  auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < rounds; ++i) triad<<<count / 256, 256>>>(a, b, c);
  cudaError_t status = cudaDeviceSynchronize();
  std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  printf("%f\n", taken.count() / rounds);
  return status != cudaSuccess;
}
