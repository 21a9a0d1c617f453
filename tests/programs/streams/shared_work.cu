// Four streams that share buffers in harmless ways, unless the argument names a mistake.
#include "mistake.h"

const int parts = 4, part = 4096, bins = 256;

struct View {
  float *data;
  int first, step;
};

// Nothing here is const, so only the code shows what is read.
__global__ void weigh(float *weights, float *data, int first) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[first + i] = weights[i] * i;
}

__global__ void tally(const float *data, int *counts) {
  atomicAdd(&counts[int(data[blockIdx.x * blockDim.x + threadIdx.x]) % bins], 1);
}

__global__ void clear(View view) { view.data[view.first + threadIdx.x * view.step] = 0; }

int main(int argc, char **argv) {
  float *weights, *data, *woven, *host;
  int *counts;
  cudaStream_t streams[parts];
  CHECK(cudaMalloc(&weights, (part + 256) * sizeof(float)));
  CHECK(cudaMalloc(&data, (parts * part + 256) * sizeof(float)));
  CHECK(cudaMalloc(&woven, parts * 64 * sizeof(float)));
  CHECK(cudaMalloc(&counts, bins * sizeof(int)));
  CHECK(cudaMallocHost(&host, parts * 64 * sizeof(float)));
  CHECK(cudaMemset(weights, 0, (part + 256) * sizeof(float)));
  for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMemsetAsync(counts, 0, bins * sizeof(int), MISTAKE("late-zero") ? streams[0] : 0));
  for (int s = 0; s < parts; ++s) {
    weigh<<<part / 256, 256, 0, streams[s]>>>(weights, data, s * (part - MISTAKE("overlap")));
    if (!MISTAKE("overlap")) tally<<<part / 256, 256, 0, streams[s]>>>(data + s * part, counts);
    clear<<<1, 64, 0, streams[s]>>>({woven, MISTAKE("same-column") ? 0 : s, parts});
  }
  CHECK(cudaDeviceSynchronize());
  const size_t pitch = parts * sizeof(float), width = sizeof(float) * (1 + MISTAKE("wide"));
  for (int s = 0; s < parts - 1; ++s)
    CHECK(cudaMemcpy2DAsync(host + s, pitch, woven + s, pitch, width, 64, cudaMemcpyDefault, streams[s]));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
