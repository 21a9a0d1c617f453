// Mistakes whose usual advice would not fit the code.
#include <thrust/execution_policy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const size_t side = 24;
  std::vector<float> voxels(4 * side * side * side, 1.0f);
  cudaArray_t volume;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  CHECK(cudaMalloc3DArray(&volume, &format, make_cudaExtent(side, side, side)));
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(voxels.data(), 4 * side * sizeof(float), 4 * side, side);
  copy.dstArray = volume;
  copy.extent = make_cudaExtent(MISTAKE("extent") ? side * sizeof(float) : side, side, side);
  copy.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&copy));

  thrust::device_vector<float> on_gpu(voxels.begin(), voxels.end());
  float *values = MISTAKE("thrust") ? voxels.data() : on_gpu.data().get();
  thrust::fill(thrust::device, values, values + 1000, 2.0f);
  return failures;
}
