// Every buffer comes from one helper, through an owning class.
#include <memory>

#include "mistake.h"

void *allocate_bytes(size_t bytes) {
  void *memory;
  CHECK(cudaMalloc(&memory, bytes));
  return memory;
}

template <typename T> struct Owned {
  explicit Owned(size_t count) : data(static_cast<T *>(allocate_bytes(count * sizeof(T)))) {}
  ~Owned() { cudaFree(data); }
  T *data;
};

__global__ void edges(const int *cells, int *faces, int count) {
  int i = threadIdx.x;
  if (i <= count) faces[i] = i < count ? cells[i] : 0;
}

int main(int argc, char **argv) {
  const int count = 90;
  Owned<int> cells(count);
  auto faces = std::make_unique<Owned<int>>(MISTAKE("short") ? count : count + 1);
  CHECK(cudaMemset(cells.data, 0, count * sizeof(int)));
  edges<<<1, 128>>>(cells.data, faces->data, count);
  CHECK(cudaDeviceSynchronize());
  return failures;
}
