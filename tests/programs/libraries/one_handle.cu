// Runs two products with one cuBLAS handle, in two streams. The second uses the first's result.
#include <cublas_v2.h>
#include <unistd.h>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 256, depth = 8192;
  float *wide, *gram, *spare, *square, one = 1, zero = 0;
  CHECK(cudaMalloc(&wide, n * depth * sizeof(float)));
  for (float **each : {&gram, &spare, &square}) CHECK(cudaMalloc(each, n * n * sizeof(float)));
  cudaStream_t first, second;
  CHECK(cudaStreamCreate(&first));
  CHECK(cudaStreamCreate(&second));
  cublasHandle_t blas;
  cublasCreate(&blas);
  const auto as_is = CUBLAS_OP_N, turned = CUBLAS_OP_T;
  cublasSetStream(blas, first);
  cublasSgemm(blas, as_is, turned, n, n, depth, &one, wide, n, wide, n, &zero, gram, n);
  usleep(50000);
  if (!MISTAKE("no-wait")) CHECK(cudaStreamSynchronize(first));
  cublasSetStream(blas, second);
  cublasSgemm(blas, as_is, turned, n, n, depth, &one, wide, n, wide, n, &zero, spare, n);
  cublasSgemm(blas, as_is, as_is, n, n, n, &one, gram, n, spare, n, &zero, square, n);
  // A function that streamcheck does not know, with the workspace passing between the streams.
  for (int round = 0; round < 4; ++round) {
    cublasSetStream(blas, round % 2 ? first : second);
    int largest;
    cublasIsamax(blas, n * depth, wide, 1, &largest);
    cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, as_is, n, depth, &one, wide, n, &zero,
                round % 2 ? gram : square, n);
    usleep(20000);
  }
  CHECK(cudaDeviceSynchronize());
  return failures;
}
