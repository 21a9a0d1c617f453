// Uploads video frames through two pinned and two GPU buffers, while the one before is filtered.
#include <thread>

#include "mistake.h"

const int pixels = 1 << 16, frames = 6;

__global__ void accumulate(const unsigned char *frame, unsigned *sums) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < pixels; i += gridDim.x * blockDim.x)
    sums[i] += frame[i];
}

struct Job {
  unsigned char *to;
  int frame;
};

void decode(void *job) { memset(((Job *)job)->to, ((Job *)job)->frame + 1, pixels); }

int main(int argc, char **argv) {
  unsigned char *staging, *ring;
  unsigned *sums;
  cudaStream_t upload, filter;
  cudaEvent_t uploaded[2], filtered[2];
  Job jobs[frames];
  CHECK(cudaMallocHost(&staging, 2 * pixels));
  CHECK(cudaMalloc(&ring, 2 * pixels));
  CHECK(cudaMalloc(&sums, pixels * sizeof(unsigned)));
  CHECK(cudaStreamCreate(&upload));
  CHECK(cudaStreamCreate(&filter));
  for (int i = 0; i < 2; ++i) CHECK(cudaEventCreate(&uploaded[i]));
  for (int i = 0; i < 2; ++i) CHECK(cudaEventCreate(&filtered[i]));
  for (int frame = 0; frame < frames; ++frame) {
    const int turn = frame % 2, at = turn * pixels;
    jobs[frame] = {staging + at, frame};
    if (MISTAKE("in-stream")) CHECK(cudaLaunchHostFunc(upload, decode, &jobs[frame]));
    else {
      if (!MISTAKE("early-decode")) CHECK(cudaEventSynchronize(uploaded[turn]));
      decode(&jobs[frame]);
    }
    if (!MISTAKE("early-upload")) CHECK(cudaStreamWaitEvent(upload, filtered[turn]));
    CHECK(cudaMemcpyAsync(ring + at, staging + at, pixels, cudaMemcpyHostToDevice, upload));
    CHECK(cudaEventRecord(uploaded[turn], upload));
    CHECK(cudaStreamWaitEvent(filter, uploaded[turn]));
    accumulate<<<8, 128, 0, filter>>>(ring + at, sums);
    CHECK(cudaEventRecord(filtered[turn], filter));
  }
  CHECK(cudaStreamSynchronize(filter));
  for (int worker = 0; worker < 2; ++worker)
    std::thread([&] {
      CHECK(cudaMemsetAsync(sums, worker, pixels * sizeof(unsigned), cudaStreamPerThread));
      if (!MISTAKE("workers")) CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
  CHECK(cudaDeviceSynchronize());
  return failures;
}
