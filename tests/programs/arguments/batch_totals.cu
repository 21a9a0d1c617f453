// Sums a batch with CUB, in temporary storage that it keeps.
#include <cub/device/device_reduce.cuh>

#include "mistake.h"

int main(int argc, char **argv) {
  const int count = 3000000;
  int *values, *total;
  CHECK(cudaMalloc(&values, count * sizeof(int)));
  CHECK(cudaMalloc(&total, sizeof(int)));
  CHECK(cudaMemset(values, 0, count * sizeof(int)));

  void *storage = nullptr;
  size_t bytes = 0;
  CHECK(cub::DeviceReduce::Sum(nullptr, bytes, values, total, count));
  CHECK(cudaMalloc(&storage, MISTAKE("small") ? 256 : bytes));
  if (MISTAKE("freed")) CHECK(cudaFree(storage));
  CHECK(cub::DeviceReduce::Sum(storage, bytes, values, total, count));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
