// The even lanes exchange values, under a mask that may name the wrong ones.
#include "mistake.h"

__global__ void pair_up(int *out, unsigned mask) {
  __shared__ int seats[32];
  seats[threadIdx.x] = threadIdx.x;
  if (threadIdx.x % 2 == 0) {
    __syncwarp(mask);
    out[threadIdx.x] = seats[(threadIdx.x + 2) % 32];
  }
}

__global__ void total(int *out, unsigned mask) { out[threadIdx.x] = __reduce_add_sync(mask, out[0]); }

int main(int argc, char **argv) {
  int *out;
  CHECK(cudaMalloc(&out, 32 * sizeof(int)));
  pair_up<<<1, 32>>>(out, MISTAKE("mask") ? 0x05555555 : 0x55555555);
  total<<<1, 32>>>(out, MISTAKE("reduce") ? 0xffff : ~0u);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
