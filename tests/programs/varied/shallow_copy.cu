#include "check.h"
#include <vector>

struct Mesh { int count; float *points; };

__global__ void centre(const Mesh *mesh, float *out) { out[threadIdx.x] = mesh->points[threadIdx.x]; }

int main() {
  std::vector<float> points(100000);
  Mesh mesh{32, points.data()}, *device;
  float *out;
  CHECK(cudaMalloc(&out, 32 * sizeof(float)));
  CHECK(cudaMalloc(&device, sizeof mesh));
  CHECK(cudaMemcpy(device, &mesh, sizeof mesh, cudaMemcpyHostToDevice));
  centre<<<1, 32>>>(device, out);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
