#include "check.h"
#include <cuda.h>

const char *ptx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry poke(.param .u64 at) {
  .reg .u64 %a;
  ld.param.u64 %a, [at];
  st.global.u32 [%a+64], 1;
  ret;
})";

int main() {
  CUcontext context;
  CUmodule module;
  CUfunction poke;
  CUdeviceptr data;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, ptx);
  cuModuleGetFunction(&poke, module, "poke");
  cuMemAlloc(&data, 64);
  void *arguments[] = {&data};
  cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
  return cuCtxSynchronize() != CUDA_SUCCESS;
}
