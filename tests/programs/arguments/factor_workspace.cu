// Factors a matrix with cuSOLVER, which counts its workspace in elements.
#include <cusolverDn.h>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 256;
  std::vector<double> host(n * n, 1.0);
  for (int i = 0; i < n; ++i) host[i * n + i] = n;
  double *matrix, *scales, *work;
  int *info, lwork;
  CHECK(cudaMalloc(&matrix, n * n * sizeof(double)));
  CHECK(cudaMalloc(&scales, n * sizeof(double)));
  CHECK(cudaMalloc(&info, sizeof(int)));
  CHECK(cudaMemcpy(matrix, host.data(), n * n * sizeof(double), cudaMemcpyHostToDevice));

  cusolverDnHandle_t solver;
  cusolverDnCreate(&solver);
  cusolverDnDgeqrf_bufferSize(solver, n, n, matrix, n, &lwork);
  CHECK(cudaMalloc(&work, MISTAKE("small") ? n : lwork * sizeof(double)));
  cusolverDnDgeqrf(solver, n, n, matrix, n, scales, work, lwork, info);
  CHECK(cudaDeviceSynchronize());
  cusolverDnDestroy(solver);
  return failures;
}
