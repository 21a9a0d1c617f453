#include "check.h"
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>

int main() {
  const int n = 128;
  const float one = 1, zero = 0;
  float *a, *c;
  CHECK(cudaMalloc(&a, n * n * sizeof(float)));
  CHECK(cudaMalloc(&c, n * n * sizeof(float)));
  curandGenerator_t random;
  failures += curandCreateGenerator(&random, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  failures += curandGenerateUniform(random, a, n * n);
  cublasHandle_t blas;
  failures += cublasCreate(&blas);
  failures += cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, a, n, a, n, &zero, c, n);
  cufftHandle plan;
  failures += cufftPlan1d(&plan, n, CUFFT_C2C, n / 2);
  failures += cufftExecC2C(plan, (cufftComplex *)c, (cufftComplex *)a, CUFFT_FORWARD);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
