#include "check.h"

int main() {
  const int rows = 100;
  int offsets[rows + 1] = {}, *device;
  CHECK(cudaMalloc(&device, rows * sizeof(int)));
  CHECK(cudaMemcpy(device, offsets, sizeof offsets, cudaMemcpyHostToDevice));
  return failures;
}
