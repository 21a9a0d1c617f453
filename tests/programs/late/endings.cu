// A kernel whose last act is one write, so its warp ends before the fault arrives.
// Usage: endings good|bad ENDING
#include <unistd.h>
#include <string>

__global__ void mark_last(float *to, size_t stride) {
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 31) to[stride] = 1;
}

__global__ void spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
}

int main(int, char **arguments) {
  size_t stride = std::string(arguments[1]) == "bad" ? size_t(1) << 36 : 1;
  std::string ending = arguments[2];
  float *buffer;
  cudaStream_t stream, other;
  cudaFuncAttributes loaded;
  cudaMalloc(&buffer, 1024);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaFuncGetAttributes(&loaded, mark_last);
  if (ending == "beside") spin<<<64, 32, 0, other>>>(2e8);
  if (ending == "unawaited") spin<<<1, 1, 0, stream>>>(2e8);
  mark_last<<<4096, 32, 0, stream>>>(buffer, stride);
  if (ending == "unawaited") return 0;
  int status = cudaDeviceSynchronize() != cudaSuccess;
  cudaFree(buffer);
  if (ending == "reset") cudaDeviceReset();
  if (ending == "_exit") _exit(status);
  return status;
}
