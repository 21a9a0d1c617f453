// Factors three matrices with cuSOLVER, each with its own handle and stream.
#include <cusolverDn.h>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 1500;
  std::vector<double> host(n * n, 1.0);
  for (int i = 0; i < n; ++i) host[i * n + i] = 2 * n;
  for (int k = 0; k < 3; ++k) {
    cudaStream_t stream;
    cusolverDnHandle_t solver;
    double *matrix, *work, *values;
    int *info, *pivots, lwork, more;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    cusolverDnCreate(&solver);
    cusolverDnSetStream(solver, stream);
    CHECK(cudaMallocAsync(&matrix, n * n * 8, stream));
    CHECK(cudaMallocAsync(&values, n * 8, stream));
    CHECK(cudaMallocAsync(&info, 4, stream));
    CHECK(cudaMallocAsync(&pivots, n * 4, stream));
    CHECK(cudaMemcpyAsync(matrix, host.data(), n * n * 8, cudaMemcpyHostToDevice, stream));
    cusolverDnDgetrf_bufferSize(solver, n, n, matrix, n, &lwork);
    cusolverDnDsyevd_bufferSize(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, matrix,
                                n, values, &more);
    lwork = std::max(lwork, more) + n * n;
    CHECK(cudaMallocAsync(&work, lwork * 8ull, stream));
    if (k == 0) cusolverDnDgetrf(solver, n, n, matrix, n, work, pivots, info);
    if (k == 1) cusolverDnDpotrf(solver, CUBLAS_FILL_MODE_LOWER, n, matrix, n, work, lwork, info);
    if (k == 2)
      cusolverDnDsyevd(solver, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER, n, matrix, n,
                       values, work, lwork, info);
    CHECK(cudaFreeAsync(work, stream));
    CHECK(cudaFreeAsync(matrix, stream));
  }
  CHECK(cudaDeviceSynchronize());
  return failures;
}
