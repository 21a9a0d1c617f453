// Scales and sorts the two halves of a vector with Thrust, a thread and a stream for each.
#include <thread>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "mistake.h"

struct Scramble {
  __device__ int operator()(int x) const { return x * 7919 % 1009; }
};

int main(int argc, char **argv) {
  const int half = 200000;
  thrust::device_vector<int> keys(2 * half), mixed(2 * half);
  thrust::sequence(keys.begin(), keys.end());
  cudaStream_t streams[2];
  auto work = [&](int part) {
    CHECK(cudaStreamCreateWithFlags(&streams[part], cudaStreamNonBlocking));
    auto policy = thrust::cuda::par_nosync.on(streams[part]);
    auto from = keys.begin() + part * half, to = mixed.begin() + part * half;
    thrust::sort(policy, from, from + half, thrust::greater<int>());
    thrust::transform(policy, from, from + half, to, Scramble());
    if (!MISTAKE("no-sync")) CHECK(cudaStreamSynchronize(streams[part]));
  };
  std::thread other(work, 1);
  work(0);
  other.join();
  printf("sum %d\n", thrust::reduce(mixed.begin(), mixed.end()));
  return failures;
}
