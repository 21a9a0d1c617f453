// Calls that the driver may refuse, whose results nobody reads.
#include <cuda.h>

#include "mistake.h"

__global__ void touch(char *data) { data[threadIdx.x % 64] = 1; }

int main(int argc, char **argv) {
  char *image, *spare;
  cudaStream_t stream;
  CHECK(cudaMalloc(&image, 1 << 16));
  CHECK(cudaMalloc(&spare, 4096));
  CHECK(cudaStreamCreate(&stream));

  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {image, cudaCreateChannelDesc<float>(), 25, 20, MISTAKE("texture") ? 100u : 128u};
  cudaTextureDesc sampling{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);

  void *to[] = {image, spare}, *from[] = {spare, image};
  size_t sizes[] = {4096, MISTAKE("batch") ? 8192u : 4096u}, first = 0;
  cudaMemcpyAttributes order{cudaMemcpySrcAccessOrderStream};
  cudaMemcpyBatchAsync(to, from, sizes, 2, &order, &first, 1, stream);

  cudaMemcpyPeer(spare, 0, image, 0, MISTAKE("peer") ? 16384 : 4096);
  cuMemsetD2D32((CUdeviceptr)spare, 256, 0, 64, MISTAKE("fill") ? 20 : 16);

  CUtensorMap map;
  cuuint64_t shape[] = {512, 16}, strides[] = {2048};
  cuuint32_t box[] = {MISTAKE("box") ? 512u : 128u, 8}, steps[] = {1, 1};
  cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, image + 4 * MISTAKE("start"),
                         shape, strides, box, steps, {}, {}, {}, {});

  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  cudaGraphNode_t copy, kernel;
  cudaGraphCreate(&graph, 0);
  size_t length = MISTAKE("node") ? 6000 : 4096;
  cudaGraphAddMemcpyNode1D(&copy, graph, 0, 0, spare, image, length, cudaMemcpyDeviceToDevice);
  void *arguments[] = {&image};
  cudaKernelNodeParams launch{(void *)touch, dim3(1), dim3(64), 0, arguments};
  cudaGraphAddKernelNode(&kernel, graph, 0, 0, &launch);
  cudaGraphInstantiate(&runnable, graph);
  launch.blockDim.x = MISTAKE("update") ? 2048 : 128;
  cudaGraphExecKernelNodeSetParams(runnable, kernel, &launch);
  cudaGraphLaunch(runnable, stream);
  cuStreamWriteValue32(stream, MISTAKE("other") ? 0 : (CUdeviceptr)spare, 1, 0);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
