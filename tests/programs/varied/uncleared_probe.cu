#include "check.h"

__global__ void work() {}

int main() {
  if (cudaSetDevice(63) != cudaSuccess) CHECK(cudaSetDevice(0));
  work<<<1, 1>>>();
  CHECK(cudaGetLastError());
  return failures;
}
