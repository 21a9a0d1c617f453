// Keeps every level of a solver in Thrust vectors or stream-ordered memory, and so fills the GPU.
#include <list>
#include <thrust/device_vector.h>

#include "mistake.h"

int main(int argc, char **argv) {
  thrust::device_vector<float> grid(1 << 20);
  std::list<thrust::device_vector<char>> levels;
  for (int step = 0; step < 200; ++step) {
    void *level;
    if (MISTAKE("vectors"))
      levels.emplace_back(size_t(1) << 30);
    else if (cudaMallocAsync(&level, size_t(1) << 30, 0) != cudaSuccess)
      return 1;
  }
}
