// Two stages of a signal chain in two streams. The argument names how they are ordered.
#include "mistake.h"

const int n = 100000;

__global__ void synthesize(float *wave, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) wave[i] = i % 97;
}

__global__ void smooth(float *wave, float *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < count - 1) out[i] = (wave[i - 1] + wave[i + 1]) / 2;
}

int main(int argc, char **argv) {
  float *wave, *out, *host;
  cudaStream_t producer, consumer;
  cudaEvent_t made;
  CHECK(cudaMalloc(&wave, n * sizeof(float)));
  CHECK(cudaMalloc(&out, n * sizeof(float)));
  CHECK(cudaMallocHost(&host, n * sizeof(float)));
  CHECK(cudaStreamCreate(&producer));
  CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
  CHECK(cudaEventCreate(&made));
  if (MISTAKE("early-record")) CHECK(cudaEventRecord(made, producer));
  if (MISTAKE("early-wait")) CHECK(cudaStreamWaitEvent(consumer, made));
  synthesize<<<(n + 255) / 256, 256, 0, MISTAKE("default-stream") ? 0 : producer>>>(wave, n);
  if (!MISTAKE("early-record")) CHECK(cudaEventRecord(made, producer));
  if (MISTAKE("poll")) while (cudaEventQuery(made) == cudaErrorNotReady) continue;
  else if (MISTAKE("host-wait")) CHECK(cudaStreamSynchronize(producer));
  else if (MISTAKE("wrong-stream")) CHECK(cudaStreamSynchronize(consumer));
  else if (!MISTAKE("no-wait") && !MISTAKE("early-wait") && !MISTAKE("default-stream"))
    CHECK(cudaStreamWaitEvent(consumer, made, 0));
  smooth<<<(n + 255) / 256, 256, 0, consumer>>>(wave, out, n);
  cudaStream_t download = MISTAKE("early-download") ? producer : consumer;
  CHECK(cudaMemcpyAsync(host, out, n * sizeof(float), cudaMemcpyDeviceToHost, download));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
