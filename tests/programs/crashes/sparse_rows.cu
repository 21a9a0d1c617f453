// Builds a sparse matrix on the GPU and scales its values.
#include <vector>

#include "mistake.h"

struct Matrix {
  int count;
  float *values;
};

__global__ void scale(Matrix *matrix, float factor) {
  if (threadIdx.x < matrix->count) matrix->values[threadIdx.x] *= factor;
}

int main(int argc, char **argv) {
  std::vector<float> values(48, 1);
  const size_t bytes = values.size() * sizeof(float);
  Matrix staged{48, nullptr}, *matrix;
  CHECK(cudaMalloc(&matrix, sizeof(Matrix)));
  if (MISTAKE("member")) CHECK(cudaMalloc(&matrix->values, bytes));
  CHECK(cudaMalloc(&staged.values, bytes));
  if (MISTAKE("assign")) staged.values[7] = 2;
  if (MISTAKE("memcpy")) memcpy(staged.values, values.data(), bytes + argc - 2);
  CHECK(cudaMemcpy(staged.values, values.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(matrix, &staged, sizeof staged, cudaMemcpyHostToDevice));
  scale<<<1, 64>>>(matrix, 3);
  CHECK(cudaMemcpy(values.data(), staged.values, bytes, cudaMemcpyDeviceToHost));
  return failures;
}
