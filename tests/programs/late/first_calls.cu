// Correct. Each call is the first of its thread, or the first after a reset, so the runtime may
// try it with no context before it makes one.
#include <functional>
#include <thread>
#include "check.h"

__global__ void fill(int *to) { to[threadIdx.x] = 1; }

int main() {
  int *data, *other, host[32];
  cudaStream_t stream;
  cudaEvent_t event;
  CHECK(cudaMallocAsync(&data, 128, 0));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaEventCreate(&event));
  std::function<void()> calls[] = {
      [&] { CHECK(cudaMallocAsync(&other, 128, 0)); },
      [&] { CHECK(cudaMemsetAsync(data, 0, 128)); },
      [&] { fill<<<1, 32>>>(data); },
      [&] { CHECK(cudaMemcpyAsync(other, data, 128, cudaMemcpyDeviceToDevice)); },
      [&] { CHECK(cudaEventRecord(event)); },
      [&] { CHECK(cudaStreamWaitEvent(0, event)); },
      [&] { CHECK(cudaMemcpy(host, data, 128, cudaMemcpyDeviceToHost)); },
      [&] { CHECK(cudaMemcpy2DAsync(other, 64, data, 64, 64, 2, cudaMemcpyDeviceToDevice)); },
      [&] { CHECK(cudaEventSynchronize(event)); },
      [&] { CHECK(cudaStreamSynchronize(0)); },
      [&] { CHECK(cudaStreamQuery(0)); },
      [&] { CHECK(cudaFreeAsync(other, 0)); },
      [&] { CHECK(cudaDeviceSynchronize()); },
  };
  for (auto &call : calls) std::thread(call).join();
  CHECK(cudaDeviceReset());
  CHECK(cudaMallocAsync(&data, 128, 0));
  fill<<<1, 32>>>(data);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
