// Runs a pipeline from several threads, each in its per-thread default stream.
#include <thread>
#include <vector>

#include "mistake.h"

__global__ void bin(const unsigned char *__restrict__ pixels, int count, unsigned *bins) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[pixels[i]], 1);
}

int main(int argc, char **argv) {
  const int count = 1 << 20, workers = 3;
  unsigned char *pixels, *host;
  unsigned *bins, totals[256];
  CHECK(cudaMalloc(&pixels, workers * count));
  CHECK(cudaMallocHost(&host, workers * count));
  CHECK(cudaMalloc(&bins, sizeof totals));
  CHECK(cudaMemsetAsync(bins, 0, sizeof totals));
  if (!MISTAKE("early")) CHECK(cudaStreamSynchronize(0));
  std::vector<std::thread> threads;
  for (int k = 0; k < workers; ++k)
    threads.emplace_back([=] {
      CHECK(cudaMemcpyAsync(pixels + k * count, host + k * count, count, cudaMemcpyHostToDevice));
      bin<<<64, 256>>>(pixels + k * count, count, bins);
      CHECK(cudaStreamSynchronize(0));
    });
  for (auto &thread : threads) thread.join();
  CHECK(cudaMemcpy(totals, bins, sizeof totals, cudaMemcpyDeviceToHost));
  return failures;
}
