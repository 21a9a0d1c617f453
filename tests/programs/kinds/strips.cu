// Fades strips of one signal, all through two layers of helpers.
#include "mistake.h"

__global__ void fade(float *signal, int start, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < length) signal[start + i] *= 0.5f;
}

__attribute__((noinline)) void enqueue(float *signal, int start, int length) {
  fade<<<4, 128>>>(signal, start, length);
}

__attribute__((noinline)) void fade_strip(float *signal, int strip, int length) {
  enqueue(signal, strip * 300, length);
}

int main(int argc, char **argv) {
  float *signal;
  CHECK(cudaMalloc(&signal, 1200 * sizeof(float)));
  CHECK(cudaMemset(signal, 0, 1200 * sizeof(float)));
  fade_strip(signal, 0, 300);
  fade_strip(signal, 3, MISTAKE("middle") ? 310 : 300);
  fade_strip(signal, 1, 300);
  for (int round = 0; round < 3000; ++round)
    enqueue(signal, MISTAKE("loop") && round == 2500 ? 907 : round % 900, 300);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
