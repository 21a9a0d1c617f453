// Streams that each own a part of one buffer. The argument names a mistake, if any.
#include <string>
#include <vector>

#include "check.h"

__global__ void fill(float *part, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) part[i] = 1;
}

__global__ void ripple(float *all, int offset) {
  int i = offset + blockIdx.x * blockDim.x + threadIdx.x;
  all[i] += sinf(i);
}

__global__ void doubled(float *out, const float *in, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = 2 * in[i];
}

__global__ void project(float *out, const float *in, int n) {
  float sum = 0;
  for (int j = 0; j < n; ++j) sum += in[j];
  out[threadIdx.x] = sum;
}

int main(int argc, char **argv) {
  const std::string mistake = argc > 1 ? argv[1] : "";
  const int n = 1 << 20, half = n / 2;
  float *field, *result;
  cudaStream_t left, right;
  CHECK(cudaMalloc(&field, 2 * n * sizeof(float)));
  CHECK(cudaMalloc(&result, 2 * n * sizeof(float)));
  CHECK(cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking));

  fill<<<half / 256, 256, 0, left>>>(field, half);
  fill<<<half / 256, 256, 0, right>>>(field + half - (mistake == "seam" ? 1000 : 0), half);
  CHECK(cudaDeviceSynchronize());

  ripple<<<half / 256, 256, 0, left>>>(field, 0);
  ripple<<<half / 256, 256, 0, right>>>(field, half);
  if (mistake != "early-read") CHECK(cudaStreamSynchronize(right));
  doubled<<<132, 256, 0, left>>>(result, field, n);
  CHECK(cudaDeviceSynchronize());

  project<<<1, 64, 0, left>>>(result, field, n);
  project<<<1, 64, 0, right>>>(result + (mistake == "same-slots" ? 32 : 64), field, n);
  CHECK(cudaDeviceSynchronize());

  std::vector<float> host(n);
  CHECK(cudaMemcpy(field, host.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  fill<<<n / 256, 256, 0, mistake == "stray" ? left : nullptr>>>(field, n);
  CHECK(cudaMemcpy(host.data(), field, n * sizeof(float), cudaMemcpyDeviceToHost));
}
