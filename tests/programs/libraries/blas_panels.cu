// Multiplies four panels of a matrix with cuBLAS, each in its own stream.
#include <cublas_v2.h>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 1024, panels = 4, width = n / panels;
  const size_t bytes = n * n * sizeof(float);
  float *a, *b, *c, *host, one = 1, zero = 0;
  CHECK(cudaMalloc(&a, bytes));
  CHECK(cudaMalloc(&b, bytes));
  CHECK(cudaMalloc(&c, bytes));
  CHECK(cudaMallocHost(&host, bytes));
  std::fill(host, host + n * n, 1.0f);
  CHECK(cudaMemcpy(a, host, bytes, cudaMemcpyHostToDevice));
  cublasHandle_t blas;
  cublasCreate(&blas);
  cudaStream_t streams[panels], download;
  CHECK(cudaStreamCreateWithFlags(&download, cudaStreamNonBlocking));
  for (int p = 0; p < panels; ++p) {
    CHECK(cudaStreamCreateWithFlags(&streams[p], cudaStreamNonBlocking));
    const size_t at = p * width * n;
    CHECK(cudaMemcpyAsync(b + at, host + at, bytes / panels, cudaMemcpyHostToDevice, streams[p]));
    cublasSetStream(blas, streams[p]);
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, width, n, &one, a, n, b + at, n, &zero, c + at,
                n);
    cudaStream_t back = MISTAKE("other-stream") ? download : streams[p];
    float *result;
    CHECK(cudaMallocHost(&result, bytes / panels));
    CHECK(cudaMemcpyAsync(result, c + at, bytes / panels, cudaMemcpyDeviceToHost, back));
  }
  CHECK(cudaDeviceSynchronize());
  cublasDestroy(blas);
  return failures;
}
