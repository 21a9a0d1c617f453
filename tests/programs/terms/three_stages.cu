// Runs three kernels on one signal. The first and the last each go too far, unless it is fixed.
#include "mistake.h"

__global__ void ramp(float *signal, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) signal[i] = i;
}

__global__ void halve(float *signal, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) signal[i] /= 2;
}

__global__ void slope(const float *signal, float *slopes, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) slopes[i] = signal[i + 1] - signal[i];
}

int main(int argc, char **argv) {
  const int n = 1000, extra = !MISTAKE("fixed");
  float *signal, *slopes;
  CHECK(cudaMalloc(&signal, n * sizeof(float)));
  CHECK(cudaMalloc(&slopes, n * sizeof(float)));
  ramp<<<4, 256>>>(signal, n + 8 * extra);
  halve<<<4, 256>>>(signal, n);
  slope<<<4, 256>>>(signal, slopes, n - 1 + extra);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
