#include "check.h"

__global__ void add(const double *a, const double *b, double *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}

int main() {
  const int n = 50000;
  double *a, *b, *sum;
  CHECK(cudaMalloc(&a, n * sizeof(double)));
  CHECK(cudaMalloc(&sum, n));
  CHECK(cudaMalloc(&b, n * sizeof(double)));
  add<<<(n + 127) / 128, 128>>>(a, b, sum, n);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
