#include "check.h"
#include <dlfcn.h>

__global__ void nothing() {}

#ifdef PLUGIN
extern "C" void run() { nothing<<<1, 1>>>(); }
#else
int main() {
  nothing<<<1, 1>>>();
  ((void (*)())dlsym(dlopen("./libplugin.so", RTLD_NOW), "run"))();
  CHECK(cudaDeviceSynchronize());
  return failures;
}
#endif
