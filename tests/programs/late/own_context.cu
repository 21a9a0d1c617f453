// A short kernel in a context that the program makes and destroys. Usage: own_context good|bad
#include <cuda.h>
#include <string>

__global__ void mark(float *to, size_t stride) {
  if (threadIdx.x == 31) to[stride] = 1;
}

int main(int, char **arguments) {
  CUcontext context;
  float *buffer;
  cuInit(0);
  cuCtxCreate_v4(&context, nullptr, 0, 0);
  cudaMalloc(&buffer, 1024);
  mark<<<1, 32>>>(buffer, std::string(arguments[1]) == "bad" ? size_t(1) << 36 : 1);
  int status = cudaDeviceSynchronize() != cudaSuccess;
  cuCtxDestroy(context);
  return status;
}
