#include "check.h"

namespace dsp {
__device__ double taps[5];
}
struct Job { int n; double *out; const double *kernel; };

__global__ void filter(Job job) { job.out[threadIdx.x] = job.kernel[threadIdx.x % job.n]; }

int main() {
  Job job{5, nullptr, dsp::taps};
  CHECK(cudaMalloc(&job.out, 32 * sizeof(double)));
  filter<<<1, 32>>>(job);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
