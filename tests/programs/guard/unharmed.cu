// Correct: each part uses something that a guarded buffer must do as an ordinary one does.
#include <cuda.h>

#include <cstring>
#include <thread>
#include <vector>

#include "check.h"

#define EXPECT(truth) (failures += !(truth) && fprintf(stderr, "line %d: %s\n", __LINE__, #truth))

__global__ void fill(float *data, int n, float value, long delay = 0) {
  for (long start = clock64(); clock64() - start < delay;) continue;
  for (int i = threadIdx.x; i < n; i += blockDim.x) data[i] = value;
}

__global__ void sample(cudaTextureObject_t texture, float *out) { *out = tex1Dfetch<float>(texture, 1000); }

static float *floats(size_t count) {
  float *made = nullptr;
  CHECK(cudaMalloc(&made, count * sizeof(float)));
  return made;
}

static float at(const float *address) {
  float value = 0;
  CHECK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

static void textures() {
  float *data = floats(1001), *out = floats(1);
  cudaResourceDesc resource = {cudaResourceTypeLinear};
  resource.res.linear = {data, cudaCreateChannelDesc<float>(), 1001 * sizeof(float)};
  cudaTextureDesc settings = {};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &settings, nullptr));
  for (float value : {3, 4}) {
    fill<<<1, 64>>>(data, 1001, value);
    sample<<<1, 1>>>(texture, out);
    EXPECT(at(out) == value);
  }
  CHECK(cudaDestroyTextureObject(texture));
}

static void queries() {
  float *data = floats(1001);
  cudaPointerAttributes found;
  CHECK(cudaPointerGetAttributes(&found, data + 5));
  EXPECT(found.type == cudaMemoryTypeDevice && found.devicePointer == data + 5);
  CUdeviceptr start = 0;
  size_t size = 0;
  EXPECT(!cuMemGetAddressRange(&start, &size, (CUdeviceptr)(data + 5)));
  EXPECT(start == (CUdeviceptr)data && size == 4004);
  CUcontext owner = nullptr, current;
  cuCtxGetCurrent(&current);
  EXPECT(!cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, start) && owner == current);
  unsigned yes = 1;
  EXPECT(!cuPointerSetAttribute(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, start));
  CHECK(cudaFree(data));
  CHECK(cudaPointerGetAttributes(&found, data));
  EXPECT(found.type == cudaMemoryTypeUnregistered);
  char *plane;
  CHECK(cudaMallocPitch(&plane, &size, 700, 9));
  EXPECT(size == 1024 && (size_t)plane % 512 == 0);
  CHECK(cudaMemset2D(plane, size, 1, 700, 9));
}

static void streams() {
  cudaStream_t slow, quick;
  CHECK(cudaStreamCreateWithFlags(&slow, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&quick, cudaStreamNonBlocking));
  for (int round = 0; round < 400; ++round) {
    float *old, *fresh;
    CHECK(cudaMallocAsync(&old, 4004, slow));
    fill<<<1, 64, 0, slow>>>(old, 1001, 1, 400000);
    CHECK(cudaFreeAsync(old, slow));
    CHECK(cudaMallocAsync(&fresh, 4016, quick));
    fill<<<1, 64, 0, quick>>>(fresh, 1004, 2);
    CHECK(cudaDeviceSynchronize());
    EXPECT(at(fresh + 500) == 2);
    cudaMemPool_t pool;
    unsigned long long used = 0;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT(used >= 4016);
    CHECK(cudaFreeAsync(fresh, quick));
  }
  CHECK(cudaStreamDestroy(slow));
  CHECK(cudaStreamDestroy(quick));
}

static void threads() {
  std::vector<std::thread> workers;
  for (int id = 0; id < 4; ++id)
    workers.emplace_back([id] {
      for (int round = 0; round < 100; ++round) {
        float *data, last = 0;
        CHECK(cudaMallocAsync(&data, (round + 1) * sizeof(float), cudaStreamPerThread));
        fill<<<1, 64, 0, cudaStreamPerThread>>>(data, round + 1, id);
        CHECK(cudaMemcpyAsync(&last, data + round, sizeof last, cudaMemcpyDeviceToHost, cudaStreamPerThread));
        CHECK(cudaFreeAsync(data, cudaStreamPerThread));
        CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        EXPECT(last == id);
      }
    });
  for (auto &worker : workers) worker.join();
}

static void graphs() {
  float *data = floats(1001);
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  size_t nodes = 0;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  fill<<<1, 64, 0, stream>>>(data, 1001, 5);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  CHECK(cudaGraphLaunch(runnable, stream));
  EXPECT(nodes == 1 && at(data + 1000) == 5);
}

// It needs the GPU to itself.
static void full_gpu() {
  size_t available, total;
  CHECK(cudaMemGetInfo(&available, &total));
  std::vector<float *> small(300);
  for (auto &each : small) fill<<<1, 64>>>(each = floats(10), 10, 6);
  CHECK(cudaFree(floats(1 << 28)));
  CHECK(cudaFree(floats((available - (200 << 20)) / sizeof(float))));
  fill<<<1, 64>>>(small[1], 10, 7);
  EXPECT(at(small[0] + 9) == 6 && at(small[1] + 9) == 7);
  for (auto each : small) CHECK(cudaFree(each));
}

int main(int count, char **) {
  for (int round = 0; round < 2 && count == 1; ++round) {
    for (auto part : {textures, queries, streams, threads, graphs}) part();
    CHECK(cudaDeviceReset());
  }
  if (count > 1) full_gpu();
  printf("%d failures\n", failures);
  return failures != 0;
}
