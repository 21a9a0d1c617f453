// Kernels that have a guard, but a wrong one.
#include "mistake.h"

__global__ void invert(float *image, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  image[y * width + x] = 1;
}

__global__ void score(float *scores, int users, int items) {
  int user = blockIdx.x * blockDim.x + threadIdx.x;
  if (user >= items) return;
  float total = 0;
  for (int item = 0; item < items; ++item) {
    total += item;
  }
  scores[user] = total;
}

int main(int argc, char **argv) {
  float *image, *scores;
  CHECK(cudaMalloc(&image, 30 * 20 * sizeof(float)));
  CHECK(cudaMalloc(&scores, 250 * sizeof(float)));
  invert<<<dim3(2, 2), dim3(16, 16)>>>(image, 30, MISTAKE("height") ? 21 : 20);
  score<<<2, 128>>>(scores, 250, MISTAKE("bound") ? 900 : 250);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
