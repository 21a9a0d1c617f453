#include "check.h"
#include <cuda.h>

int main() {
  CUmodule module;
  CHECK(cudaFree(nullptr));
  return cuModuleLoadData(&module, ".version 19.9\n.target sm_75\n.address_size 64\n.entry f() { ret; }") != 0;
}
