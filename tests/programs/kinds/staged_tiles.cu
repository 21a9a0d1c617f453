// Moves tiles between pinned staging memory and the GPU.
#include "mistake.h"

int main(int argc, char **argv) {
  const size_t tile = 1 << 18, tiles = 3, bytes = tile * sizeof(float);
  float *field, *staging, *history;
  CHECK(cudaMalloc(&field, tiles * bytes));
  CHECK(cudaMallocHost(&staging, 16 * bytes));
  CHECK(cudaMalloc(&history, 16 * bytes));
  memset(staging, 0, 16 * bytes);
  for (size_t t = 0; t < tiles; ++t) {
    size_t offset = MISTAKE("loop") ? t * bytes : t * tile;
    cudaMemcpy(field + offset, staging + t * tile, bytes, cudaMemcpyHostToDevice);
  }
  size_t last = MISTAKE("once") ? 2 * bytes : 2 * tile;
  cudaMemcpy(staging, field + last, bytes, cudaMemcpyDeviceToHost);
  // Writing to pinned memory through its device pointer is correct.
  float *mapped;
  CHECK(cudaHostGetDevicePointer(&mapped, staging, 0));
  CHECK(cudaMemcpy(mapped + 5 * tile, field, bytes, cudaMemcpyDeviceToDevice));
  CHECK(cudaMemset(mapped + 9 * tile, 0, bytes));
  return failures;
}
