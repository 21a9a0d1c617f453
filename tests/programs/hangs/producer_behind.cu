// The kernel that sets the flag is queued behind the one that waits for it.
#include "check.h"

__global__ void consume(volatile int *ready, int *out) {
  while (*ready == 0) __nanosleep(100);
  *out = 1;
}

__global__ void produce(int *ready, int value) { *ready = value; }

int main(int count, char **) {
  int *ready;
  cudaStream_t stream;
  CHECK(cudaMalloc(&ready, 2 * sizeof(int)));
  CHECK(cudaStreamCreate(&stream));
  produce<<<1, 1, 0, stream>>>(ready, count > 1);
  consume<<<2, 64, 0, stream>>>(ready, ready + 1);
  for (int i = 0; i < 3000; ++i) produce<<<1, 1, 0, stream>>>(ready, 1);
  CHECK(cudaStreamSynchronize(stream));
  return failures;
}
