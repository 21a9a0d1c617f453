// Correct: each part keeps the host waiting for over two seconds, while the GPU works or is idle.
#include <thread>
#include <unistd.h>

#include "check.h"

__global__ void nap(int milliseconds) {
  for (int i = 0; i < milliseconds; ++i) __nanosleep(1000000);
}

__global__ void loaded_late() {}

void queue_naps(cudaStream_t stream) {
  for (int i = 0; i < 50; ++i) nap<<<1, 1, 0, stream>>>(60);
}

void capture_and_replay(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t steps;
  size_t nodes;
  nap<<<1, 1, 0, stream>>>(300);
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  nap<<<1, 1, 0, stream>>>(60);
  usleep(500000);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
  failures += nodes != 1;
  CHECK(cudaGraphInstantiate(&steps, graph));
  for (int i = 0; i < 50; ++i) CHECK(cudaGraphLaunch(steps, stream));
  while (cudaStreamQuery(stream) == cudaErrorNotReady) usleep(100);
}

int main() {
  cudaStream_t stream;
  void *buffer;
  CHECK(cudaStreamCreate(&stream));
  capture_and_replay(stream);

  CHECK(cudaMalloc(&buffer, 1 << 26));
  queue_naps(stream);
  CHECK(cudaFree(buffer));

  queue_naps(stream);
  CHECK(cudaStreamDestroy(stream));
  loaded_late<<<1, 1>>>();
  CHECK(cudaLaunchHostFunc(0, [](void *) { sleep(3); }, nullptr));
  nap<<<1, 1>>>(1);
  CHECK(cudaDeviceSynchronize());

  std::thread([] { queue_naps(cudaStreamPerThread); }).join();
  CHECK(cudaDeviceReset());
  nap<<<1, 1>>>(1);
  CHECK(cudaDeviceSynchronize());
  printf("finished\n");
  return failures;
}
