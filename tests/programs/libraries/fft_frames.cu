// Uploads frames in one stream, and transforms them with cuFFT in another.
#include <cufft.h>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 1 << 16;
  const size_t bytes = n * sizeof(cufftComplex);
  cufftComplex *host, *frames[2], *spectrum;
  CHECK(cudaMallocHost(&host, bytes));
  memset(host, 0, bytes);
  CHECK(cudaMalloc(&spectrum, bytes));
  cudaStream_t upload, compute;
  CHECK(cudaStreamCreate(&upload));
  CHECK(cudaStreamCreate(&compute));
  cudaEvent_t ready, used[2];
  CHECK(cudaEventCreate(&ready));
  for (int i = 0; i < 2; ++i) {
    CHECK(cudaMalloc(&frames[i], bytes));
    CHECK(cudaEventCreate(&used[i]));
  }
  cufftHandle plan;
  cufftPlan1d(&plan, n, CUFFT_C2C, 1);
  cufftSetStream(plan, compute);
  for (int frame = 0; frame < 6; ++frame) {
    CHECK(cudaStreamWaitEvent(upload, used[frame % 2]));
    CHECK(cudaMemcpyAsync(frames[frame % 2], host, bytes, cudaMemcpyHostToDevice, upload));
    CHECK(cudaEventRecord(ready, upload));
    if (!MISTAKE("no-wait")) CHECK(cudaStreamWaitEvent(compute, ready));
    cufftExecC2C(plan, frames[frame % 2], spectrum, CUFFT_FORWARD);
    CHECK(cudaEventRecord(used[frame % 2], compute));
  }
  CHECK(cudaDeviceSynchronize());
  cufftDestroy(plan);
  return failures;
}
