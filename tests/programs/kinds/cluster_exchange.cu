// Each block of a cluster writes into its neighbour's shared memory.
#include <cooperative_groups.h>

#include "mistake.h"

__global__ void __cluster_dims__(2, 1, 1) exchange(int *out, bool waits_first, bool waits_last) {
  __shared__ int inbox[32];
  auto cluster = cooperative_groups::this_cluster();
  if (waits_first) cluster.sync();
  if (!waits_last && cluster.block_rank() == 1) return;
  if (!waits_last) __nanosleep(1000000);
  cluster.map_shared_rank(inbox, cluster.block_rank() ^ 1)[threadIdx.x] = 7;
  if (waits_last) cluster.sync();
  out[threadIdx.x] = inbox[threadIdx.x];
}

int main(int argc, char **argv) {
  int *out;
  CHECK(cudaMalloc(&out, 32 * sizeof(int)));
  exchange<<<2, 32>>>(out, !MISTAKE("early"), !MISTAKE("late"));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
