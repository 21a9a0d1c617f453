// Loads a tile through a tensor map, which may describe more rows than there are.
#include <cuda.h>
#include <cuda/barrier>

#include "mistake.h"

using Barrier = cuda::barrier<cuda::thread_scope_block>;
namespace tma = cuda::device::experimental;

__global__ void load(const __grid_constant__ CUtensorMap map, int row, int *out) {
  __shared__ alignas(128) int tile[8][32];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier done;
  init(&done, 1);
  tma::fence_proxy_async_shared_cta();
  tma::cp_async_bulk_tensor_2d_global_to_shared(&tile, &map, 0, row, done);
  done.wait(cuda::device::barrier_arrive_tx(done, 1, sizeof tile));
  *out = tile[7][31];
}

int main(int argc, char **argv) {
  int *matrix, *out;
  CHECK(cudaMalloc(&out, sizeof *out));
  CHECK(cudaMalloc(&matrix, (MISTAKE("rows") ? 60 : 64) * 32 * sizeof(int)));
  CUtensorMap map;
  cuuint64_t shape[] = {32, 64}, strides[] = {32 * sizeof(int)};
  cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix, shape, strides, box, steps,
                         {}, {}, {}, {});
  load<<<1, 1>>>(map, 56, out);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
