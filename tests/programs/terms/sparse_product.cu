// Multiplies a diagonal matrix by a vector with cuSPARSE.
#include <cusparse.h>
#include <numeric>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 400000;
  std::vector<int> steps(n + 1);
  std::iota(steps.begin(), steps.end(), 0);
  int *offsets;
  float *values, *x, *y, one = 1, zero = 0;
  CHECK(cudaMalloc(&offsets, (n + 1) * 4));
  CHECK(cudaMemcpy(offsets, steps.data(), (n + 1) * 4, cudaMemcpyHostToDevice));
  for (float **each : {&values, &x, &y}) {
    CHECK(cudaMalloc(each, n * 4));
    CHECK(cudaMemset(*each, 0, n * 4));
  }
  cusparseHandle_t sparse;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t in, out;
  cusparseCreate(&sparse);
  cusparseCreateCsr(&matrix, n, n, n, offsets, offsets, values, CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  cusparseCreateDnVec(&in, n, x, CUDA_R_32F);
  cusparseCreateDnVec(&out, n, y, CUDA_R_32F);
  const auto as_is = CUSPARSE_OPERATION_NON_TRANSPOSE;
  size_t bytes;
  void *buffer;
  cusparseSpMV_bufferSize(sparse, as_is, &one, matrix, in, &zero, out, CUDA_R_32F,
                          CUSPARSE_SPMV_ALG_DEFAULT, &bytes);
  CHECK(cudaMalloc(&buffer, MISTAKE("small") ? sizeof bytes : bytes));
  cusparseSpMV(sparse, as_is, &one, matrix, in, &zero, out, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT,
               buffer);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
