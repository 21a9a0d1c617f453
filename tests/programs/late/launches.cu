// One short kernel, launched from three lines. Usage: launches host|null|far
#include <string>

__global__ void store(float *to, const size_t *offset, float *optional) {
  size_t at = *offset;
  if (optional) *optional = 0;
  if (threadIdx.x == 0) to[at] = 1;
}

int main(int, char **arguments) {
  std::string kind = arguments[1];
  float *buffer, host[32];
  size_t *offsets, values[] = {0, kind == "far" ? size_t(1) << 36 : 0};
  cudaMalloc(&buffer, 1024);
  cudaMalloc(&offsets, sizeof values);
  cudaMemcpy(offsets, values, sizeof values, cudaMemcpyHostToDevice);
  float *target = kind == "host" ? host : kind == "null" ? nullptr : buffer;
  store<<<1, 32>>>(buffer, offsets, buffer + 1);
  store<<<1, 32>>>(target, offsets + 1, kind == "null" ? nullptr : buffer + 1);
  store<<<1, 32>>>(buffer, offsets, buffer + 2);
  return cudaDeviceSynchronize() != cudaSuccess;
}
