// Computes the upper and lower rows of a layer with cuBLAS in two streams, and then rectifies it.
#include <cublas_v2.h>

#include "mistake.h"

__global__ void rectify(double *values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = fmax(values[i], 0.0);
}

int main(int argc, char **argv) {
  const int rows = 512, depth = 300, batch = 96, half = rows / 2;
  double *weights, *inputs, *outputs, one = 1, zero = 0, norm;
  CHECK(cudaMalloc(&weights, rows * depth * sizeof(double)));
  CHECK(cudaMalloc(&inputs, depth * batch * sizeof(double)));
  CHECK(cudaMalloc(&outputs, rows * batch * sizeof(double)));
  cudaStream_t streams[2];
  cublasHandle_t handles[2];
  cudaEvent_t done;
  CHECK(cudaEventCreate(&done));
  for (int part = 0; part < 2; ++part) {
    CHECK(cudaStreamCreate(&streams[part]));
    cublasCreate(&handles[part]);
    cublasSetStream(handles[part], streams[part]);
  }
  for (int part = 0; part < 2; ++part) {
    double *from = weights + part * half, *to = outputs + (MISTAKE("same-rows") ? 0 : part * half);
    cublasDgemm(handles[part], CUBLAS_OP_N, CUBLAS_OP_N, half, batch, depth, &one, from, rows,
                inputs, depth, &zero, to, rows);
  }
  CHECK(cudaEventRecord(done, streams[1]));
  if (!MISTAKE("early-kernel")) CHECK(cudaStreamWaitEvent(streams[0], done));
  rectify<<<rows * batch / 256, 256, 0, streams[0]>>>(outputs, rows * batch);
  if (!MISTAKE("early-norm")) CHECK(cudaDeviceSynchronize());
  cublasDnrm2(handles[1], rows * batch, outputs, 1, &norm);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
