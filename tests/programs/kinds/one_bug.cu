// One wrong size that a copy and a kernel both meet, and a leak that has nothing to do with it.
#include <vector>

#include "mistake.h"

__global__ void scale(float *samples, int count) {
  if (threadIdx.x < count) samples[threadIdx.x] *= 2;
}

int main(int argc, char **argv) {
  const int count = 200;
  std::vector<float> host(count, 1.0f);
  float *samples, *forgotten;
  if (MISTAKE("leak")) CHECK(cudaMalloc(&forgotten, 7000));
  CHECK(cudaMalloc(&samples, (MISTAKE("size") ? count - 8 : count) * sizeof(float)));
  CHECK(cudaMemcpy(samples, host.data(), count * sizeof(float), cudaMemcpyHostToDevice));
  scale<<<1, 256>>>(samples, MISTAKE("leak") ? count + 9 : count);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFree(samples));
  return failures;
}
