// The GPU is idle: the main thread waits for a worker that needs the lock that it holds.
#include <mutex>
#include <thread>

#include "check.h"

__global__ void nothing() {}

std::mutex results;

void store() {
  std::lock_guard<std::mutex> workers_hold(results);
}

int main() {
  nothing<<<1, 1>>>();
  CHECK(cudaDeviceSynchronize());
  std::lock_guard<std::mutex> held(results);
  std::thread worker(store);
  worker.join();
  return failures;
}
