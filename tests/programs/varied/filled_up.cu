#include "check.h"

int main() {
  size_t available, total;
  char *cache, *batch;
  CHECK(cudaMemGetInfo(&available, &total));
  CHECK(cudaMalloc(&cache, total / 16));
  CHECK(cudaMalloc(&batch, total - total / 32));
  return failures;
}
