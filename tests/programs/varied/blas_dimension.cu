#include "check.h"
#include <cublas_v2.h>

int main() {
  const int n = 4096;
  const float alpha = 2;
  float *x, *y;
  cublasHandle_t blas;
  cublasCreate(&blas);
  CHECK(cudaMalloc(&x, n * sizeof(float)));
  CHECK(cudaMalloc(&y, (n - 16) * sizeof(float)));
  cublasSaxpy(blas, n, &alpha, x, 1, y, 1);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
