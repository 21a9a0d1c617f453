// Correct: a graph's node allocates at each launch, and the host uses and frees that memory.
#include "check.h"

__global__ void clear(int *cells) { cells[threadIdx.x] = 0; }

int main() {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaGraphNode_t node;
  cudaMemAllocNodeParams wanted{};
  wanted.poolProps.allocType = cudaMemAllocationTypePinned;
  wanted.poolProps.location.type = cudaMemLocationTypeDevice;
  wanted.bytesize = 1 << 16;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  for (int round = 0; round < 3; ++round) {
    CHECK(cudaGraphLaunch(runnable, 0));
    clear<<<1, 64>>>((int *)wanted.dptr);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(wanted.dptr));
  }
  CHECK(cudaGraphExecDestroy(runnable));
  CHECK(cudaGraphDestroy(graph));
  return failures;
}
