// Gives a cuFFT plan a work area of the program's own.
#include <cufft.h>

#include "mistake.h"

int main(int argc, char **argv) {
  const int n = 1 << 22;
  cufftComplex *signal;
  CHECK(cudaMalloc(&signal, n * sizeof *signal));
  CHECK(cudaMemset(signal, 0, n * sizeof *signal));
  cufftHandle plan;
  size_t bytes;
  void *area;
  cufftCreate(&plan);
  cufftSetAutoAllocation(plan, 0);
  cufftMakePlan1d(plan, n, CUFFT_C2C, 1, &bytes);
  CHECK(cudaMalloc(&area, MISTAKE("small") ? bytes - 4096 : bytes));
  cufftSetWorkArea(plan, area);
  cufftExecC2C(plan, signal, signal, CUFFT_FORWARD);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
