// A solver's step as a graph with two branches, and scratch memory from a stream's pool.
#include "mistake.h"

const int n = 2048;

__global__ void relax(float *field) { field[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f; }

__global__ void measure(const float *field, float *energy) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  energy[i] = field[i] * field[i];
}

int main(int argc, char **argv) {
  float *field, *energy, *scratch, *host;
  cudaStream_t solver, side;
  cudaEvent_t forked, joined, stepped;
  cudaGraph_t graph;
  cudaGraphExec_t step;
  CHECK(cudaMalloc(&field, n * sizeof(float)));
  CHECK(cudaMalloc(&energy, n * sizeof(float)));
  CHECK(cudaMallocHost(&host, n * sizeof(float)));
  CHECK(cudaStreamCreate(&solver));
  CHECK(cudaStreamCreate(&side));
  for (cudaEvent_t *event : {&forked, &joined, &stepped}) CHECK(cudaEventCreate(event));
  CHECK(cudaStreamBeginCapture(solver, cudaStreamCaptureModeGlobal));
  if (MISTAKE("early-fork")) CHECK(cudaEventRecord(forked, solver));
  relax<<<n / 256, 256, 0, solver>>>(field);
  if (!MISTAKE("early-fork")) CHECK(cudaEventRecord(forked, solver));
  CHECK(cudaStreamWaitEvent(side, forked));
  measure<<<n / 256, 256, 0, side>>>(field, energy);
  CHECK(cudaEventRecord(joined, side));
  CHECK(cudaStreamWaitEvent(solver, joined));
  CHECK(cudaStreamEndCapture(solver, &graph));
  CHECK(cudaGraphInstantiate(&step, graph, 0));
  for (int i = 0; i < 3; ++i) CHECK(cudaGraphLaunch(step, solver));
  CHECK(cudaEventRecord(stepped, solver));
  if (!MISTAKE("early-download")) CHECK(cudaStreamWaitEvent(side, stepped));
  CHECK(cudaMemcpyAsync(host, energy, n * sizeof(float), cudaMemcpyDeviceToHost, side));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMallocAsync(&scratch, n * sizeof(float), solver));
  CHECK(cudaStreamSynchronize(solver));
  measure<<<n / 256, 256, 0, side>>>(energy, scratch);
  CHECK(cudaFreeAsync(scratch, MISTAKE("early-free") ? solver : side));
  CHECK(cudaDeviceSynchronize());
  return failures;
}
