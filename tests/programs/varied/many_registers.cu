#include "check.h"

__global__ void heavy(volatile double *data) {
  double held[60];
#pragma unroll
  for (int i = 0; i < 60; ++i) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 60; ++i) data[i] = held[59 - i];
}

int main() {
  double *data;
  CHECK(cudaMalloc(&data, 60 * sizeof(double)));
  heavy<<<1, 1024>>>(data);
  return 0;
}
