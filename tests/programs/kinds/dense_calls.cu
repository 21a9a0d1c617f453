// Dense algebra whose statuses nobody reads.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "mistake.h"

int main(int argc, char **argv) {
  const int rows = 70, columns = 24, depth = 40;
  const float one = 1, zero = 0;
  float *a, *b, *c;
  for (float **each : {&a, &b, &c}) {
    CHECK(cudaMalloc(each, 1 << 20));
    CHECK(cudaMemset(*each, 0, 1 << 20));
  }
  cublasHandle_t blas;
  cublasCreate(&blas);
  int stride = MISTAKE("gemv") ? columns : rows, step = MISTAKE("step") ? 0 : 1;
  cublasSgemv(blas, CUBLAS_OP_N, rows, columns, &one, a, stride, b, 1, &zero, c, step);
  int out_stride = MISTAKE("batched") ? depth : rows;
  cublasGemmStridedBatchedEx(blas, CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, depth, &one, a,
                             CUDA_R_32F, depth, 4096, b, CUDA_R_32F, depth, 4096, &zero, c,
                             CUDA_R_32F, out_stride, 4096, 3, CUBLAS_COMPUTE_32F,
                             CUBLAS_GEMM_DEFAULT);
  for (int guess : {columns, rows})
    if (cublasSger(blas, rows, columns, &one, a, 1, b, 1, c, MISTAKE("tried") ? guess : rows) == 0)
      break;

  cublasLtHandle_t light;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t left, right, out;
  cublasLtCreate(&light);
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatrixLayoutCreate(&left, CUDA_R_32F, rows, depth, MISTAKE("light") ? depth : rows);
  cublasLtMatrixLayoutCreate(&right, CUDA_R_32F, depth, columns, depth);
  cublasLtMatrixLayoutCreate(&out, CUDA_R_32F, rows, columns, rows);
  cublasLtMatmul(light, product, &one, a, left, b, right, &zero, c, out, c, out, 0, 0, 0, 0);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
