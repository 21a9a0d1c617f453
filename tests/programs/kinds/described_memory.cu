// An arena whose pieces and permissions the sanitizer learns through NVTX.
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include "mistake.h"

__global__ void number(int *piece, int first) { piece[first + int(threadIdx.x)] = threadIdx.x; }

int main(int argc, char **argv) {
  int *arena, *table;
  CHECK(cudaMalloc(&arena, 1 << 16));
  CHECK(cudaMalloc(&table, 4096));
  nvtxDomainHandle_t domain = nvtxDomainCreateA("arena");
  nvtxMemVirtualRangeDesc_t whole = {1 << 16, arena}, piece = {200, arena + 1024};
  nvtxMemHeapDesc_t heap = {NVTX_EXT_COMPATID_MEM, sizeof heap};
  heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  heap.typeSpecificDescSize = sizeof whole;
  heap.typeSpecificDesc = &whole;
  nvtxMemRegionsRegisterBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch};
  batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  batch.heap = nvtxMemHeapRegister(domain, &heap);
  batch.regionCount = 1;
  batch.regionDescElementSize = sizeof piece;
  batch.regionDescElements = &piece;
  nvtxMemRegionsRegister(domain, &batch);
  number<<<1, MISTAKE("end") ? 64 : 50>>>(arena + 1024, MISTAKE("start") ? -2 : 0);

  nvtxMemPermissionsAssignRegionDesc_t access{};
  access.flags = NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ;
  access.regionRefType = NVTX_MEM_REGION_REF_TYPE_POINTER;
  access.region.pointer = table;
  nvtxMemPermissionsAssignBatch_t rules = {NVTX_EXT_COMPATID_MEM, sizeof rules};
  rules.permissions = nvtxMemCudaGetProcessWidePermissions(domain);
  rules.regionCount = 1;
  rules.regionElementSize = sizeof access;
  rules.regionElements = &access;
  if (MISTAKE("readonly")) nvtxMemPermissionsAssign(domain, &rules);
  number<<<1, 32>>>(table, 0);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
