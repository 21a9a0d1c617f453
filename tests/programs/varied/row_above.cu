#include "check.h"

__device__ float above(const float *image, int x, int y, int width) { return image[(y - 1) * width + x]; }

__global__ void edges(float *out, const float *image, int width) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * width + x] = above(image, x, y, width);
}

int main() {
  const int side = 256;
  float *out, *image;
  CHECK(cudaMalloc(&out, side * side * sizeof(float)));
  CHECK(cudaMalloc(&image, side * side * sizeof(float)));
  edges<<<dim3(16, 16), dim3(16, 16)>>>(out, image, side);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
