// Renders frames. Unless it is fixed, it frees none, and so fills the whole GPU.
#include <cstdio>
#include <cstdlib>
#include <cstring>

static char *allocate(size_t bytes) {
  char *data = nullptr;
  if (cudaMalloc(&data, bytes) != cudaSuccess) exit(1);
  return data;
}

__global__ void render(char *frame, const char *palette) { frame[threadIdx.x] = palette[0]; }

int main(int, char **words) {
  char *palette = allocate(64 << 20);
  cudaMemset(palette, 1, 1);
  for (int step = 0; step < 400; ++step) {
    char *frame = allocate(512 << 20);
    render<<<1, 32>>>(frame, palette);
    if (!strcmp(words[1], "fixed")) cudaFree(frame);
  }
  puts("rendered");
  return cudaFree(palette) != cudaSuccess;
}
