// Neither this file's name nor its comments say what the program does.
#include "mistake.h"

int main(int argc, char **argv) {
  float *form;
  CHECK(cudaMalloc(&form, 1024));
  cudaMemset(form, 0, MISTAKE("comment") ? 4096 : 1024);  // was: err = cudaMemset(form, 0, n);
  cudaGetLastError();
  /* if (cudaSetDevice(gpu) != cudaSuccess) */ cudaSetDevice(MISTAKE("device") ? 64 : 0);
  return failures;
}
