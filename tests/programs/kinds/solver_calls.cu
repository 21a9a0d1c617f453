// A transform, a sparse product and a factorisation whose statuses nobody reads.
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 48;
  float *data, *work;
  int *info;
  CHECK(cudaMalloc(&data, 1 << 20));
  CHECK(cudaMalloc(&work, 1 << 20));
  CHECK(cudaMalloc(&info, sizeof *info));
  CHECK(cudaMemset(data, 0, 1 << 20));

  cufftHandle plan = 0;
  cufftPlan1d(&plan, MISTAKE("fft") ? n / 64 : n, CUFFT_C2C, 4);
  cufftExecC2C(plan, (cufftComplex *)data, (cufftComplex *)data, CUFFT_FORWARD);

  cusparseDnMatDescr_t dense;
  cusparseCreateDnMat(&dense, n, 8, MISTAKE("sparse") ? 8 : n, data, CUDA_R_32F, CUSPARSE_ORDER_COL);

  cusolverDnHandle_t solver;
  cusolverDnCreate(&solver);
  int leading = MISTAKE("solver") ? n - 1 : n;
  cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, n, data, leading, work, 1 << 18, info);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
