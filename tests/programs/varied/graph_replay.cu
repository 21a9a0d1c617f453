#include "check.h"

__global__ void tick(int *counter) { ++*counter; }

int main() {
  int *counter;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  CHECK(cudaMalloc(&counter, sizeof(int)));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  tick<<<1, 1, 0, stream>>>(counter);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaFree(counter));
  CHECK(cudaGraphLaunch(runnable, stream));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
