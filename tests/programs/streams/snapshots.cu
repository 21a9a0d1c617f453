// Downloads one buffer while kernels that are given it use another. The argument names a mistake.
#include <string>

#include "check.h"

__global__ void advance(float *state, float *snapshot, int n, bool is_saving) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  state[i] += 1;
  if (is_saving) snapshot[i] = state[i];
}

__global__ void draw(float *front, float *back, int n, int frame) {
  float *target = frame % 2 ? front : back;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) target[i] = frame;
}

__global__ void measure(float *values, float *peak, int n, bool is_clipping) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n || values[i] <= 100) return;
  *peak = 100;
  if (is_clipping) values[i] = 100;
}

struct Frames {
  float *all[2];
  int current;
};

__global__ void wipe(Frames frames, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) frames.all[frames.current][i] = 0;
}

int main(int argc, char **argv) {
  const std::string mistake = argc > 1 ? argv[1] : "";
  const int n = 1 << 16, blocks = n / 256;
  float *state, *shown, *host;
  cudaStream_t compute, download;
  CHECK(cudaMalloc(&state, n * sizeof(float)));
  CHECK(cudaMalloc(&shown, n * sizeof(float)));
  CHECK(cudaMallocHost(&host, n * sizeof(float)));
  CHECK(cudaStreamCreate(&compute));
  CHECK(cudaStreamCreate(&download));

  CHECK(cudaMemcpyAsync(host, shown, n * sizeof(float), cudaMemcpyDeviceToHost, download));
  advance<<<blocks, 256, 0, compute>>>(state, shown, n, mistake == "saving");
  draw<<<blocks, 256, 0, compute>>>(shown, state, n, mistake == "odd-frame");
  measure<<<blocks, 256, 0, compute>>>(shown, state, n, mistake == "clipping");
  wipe<<<blocks, 256, 0, compute>>>({{state, shown}, 0}, n);
  CHECK(cudaDeviceSynchronize());
}
