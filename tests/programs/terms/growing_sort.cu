// Sorts ever larger batches with CUB.
#include <cub/cub.cuh>

#include "mistake.h"

int main(int argc, char **argv) {
  const int most = 1 << 20;
  int *keys, *sorted;
  CHECK(cudaMalloc(&keys, most * sizeof(int)));
  CHECK(cudaMalloc(&sorted, most * sizeof(int)));
  CHECK(cudaMemset(keys, 1, most * sizeof(int)));
  void *storage = nullptr;
  for (int count = most / 16; count <= most; count *= 4) {
    size_t bytes = 0;
    cub::DeviceRadixSort::SortKeys(nullptr, bytes, keys, sorted, count);
    if (!storage || !MISTAKE("kept")) {
      CHECK(cudaFree(storage));
      CHECK(cudaMalloc(&storage, bytes));
    }
    cub::DeviceRadixSort::SortKeys(storage, bytes, keys, sorted, count);
  }
  CHECK(cudaDeviceSynchronize());
  return failures;
}
