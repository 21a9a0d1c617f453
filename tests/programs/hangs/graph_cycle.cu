// A list that has a cycle is walked by a kernel in a graph.
#include "check.h"

__global__ void link(int *next, int last) { next[threadIdx.x] = threadIdx.x < 7 ? threadIdx.x + 1 : last; }

__global__ void walk(const int *next, float *weight) {
  for (int node = 0; node >= 0; node = next[node]) weight[node] += 1;
}

int main(int count, char **) {
  int *next;
  float *weight;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t steps;
  CHECK(cudaMalloc(&next, 8 * sizeof(int)));
  CHECK(cudaMalloc(&weight, 8 * sizeof(float)));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  link<<<1, 8, 0, stream>>>(next, count > 1 ? -1 : 3);
  walk<<<1, 1, 0, stream>>>(next, weight);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&steps, graph));
  CHECK(cudaGraphLaunch(steps, stream));
  CHECK(cudaStreamSynchronize(stream));
  return failures;
}
