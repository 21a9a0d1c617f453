#include "check.h"
#include <string>

__global__ void store(long *out) { *out = 7; }

int main(int count, char **arguments) {
  long *out = nullptr;
  if (count == 1) CHECK(cudaMalloc(&out, sizeof(long)));
  store<<<1, 1>>>(out);
  CHECK(cudaDeviceSynchronize());
  if (count == 1) return system((std::string(arguments[0]) + " child").c_str()) == -1;
  return failures;
}
