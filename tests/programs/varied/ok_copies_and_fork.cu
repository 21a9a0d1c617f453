#include "check.h"
#include <sys/wait.h>
#include <unistd.h>

__constant__ int table[4];

int main() {
  static float host[40 * 30 * 3];
  cudaPitchedPtr volume;
  cudaExtent extent = make_cudaExtent(40 * sizeof(float), 30, 3);
  CHECK(cudaMalloc3D(&volume, extent));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(host, extent.width, 40, 30);
  copy.dstPtr = volume;
  copy.extent = extent;
  copy.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&copy));
  CHECK(cudaMemset2D(volume.ptr, volume.pitch, 0, extent.width, 90));
  CHECK(cudaMemcpy2D(host, extent.width, volume.ptr, volume.pitch, extent.width, 90, cudaMemcpyDefault));
  CHECK(cudaMemcpyToSymbol(table, host, 8, 8));
  // A child that leaves CUDA alone is fine.
  if (fork() == 0) _exit(sleep(3));
  wait(nullptr);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
