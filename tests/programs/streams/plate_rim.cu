// One stream sets the rim of a plate while another heats its inside. The argument names a mistake.
#include <string>

#include "check.h"

__global__ void set_sides(float *plate, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) plate[i] = plate[(n - 1) * n + i] = plate[i * n] = plate[i * n + n - 1] = 0;
}

__global__ void set_rim(float *plate, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) plate[y * n + x] = 0;
}

__global__ void heat(float *plate, int n, int margin) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= margin && y >= margin && x < n - margin && y < n - margin) plate[y * n + x] += 1;
}

__global__ void spark(float *plate, const int *cells) { atomicAdd(&plate[cells[threadIdx.x]], 1.0f); }

__global__ void clear(float *plate, int n) {
  plate[(blockIdx.y * blockDim.y + threadIdx.y) * n + blockIdx.x * blockDim.x + threadIdx.x] = 0;
}

int main(int argc, char **argv) {
  const std::string mistake = argc > 1 ? argv[1] : "";
  const int n = 256, middle = n * n / 2 + n / 2;
  const dim3 grid(n / 16, n / 16), block(16, 16);
  float *plate;
  int *cells;
  cudaStream_t rim, inside;
  CHECK(cudaMalloc(&plate, n * n * sizeof(float)));
  CHECK(cudaMalloc(&cells, sizeof middle));
  CHECK(cudaMemcpy(cells, &middle, sizeof middle, cudaMemcpyHostToDevice));
  CHECK(cudaStreamCreateWithFlags(&rim, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&inside, cudaStreamNonBlocking));
  CHECK(cudaDeviceSynchronize());

  set_sides<<<1, n, 0, rim>>>(plate, n);
  heat<<<grid, block, 0, inside>>>(plate, n, mistake == "no-margin" ? 0 : 1);
  CHECK(cudaDeviceSynchronize());

  if (mistake == "clear-all") clear<<<grid, block, 0, rim>>>(plate, n);
  else set_rim<<<grid, block, 0, rim>>>(plate, n);
  spark<<<1, 1, 0, inside>>>(plate, cells);
  CHECK(cudaDeviceSynchronize());
}
