// Launches through the driver, where no compiler checks the list of arguments.
#include <cuda.h>

#include "mistake.h"

const char *ptx = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to, .param .u64 value, .param .u32 unused) {
  .reg .u64 %to, %value;
  ld.param.u64 %to, [to];
  ld.param.u64 %value, [value];
  st.global.u64 [%to], %value;
  ret;
})";

int main(int argc, char **argv) {
  CUcontext context;
  CUmodule module;
  CUfunction store;
  CUdeviceptr data;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuModuleLoadData(&module, ptx);
  cuModuleGetFunction(&store, module, "store");
  cuMemAlloc(&data, 64);

  long long wide = 7;
  struct { int value, unused; } narrow = {7, 1};
  void *arguments[] = {&data, &wide, &narrow.unused};
  if (MISTAKE("value")) arguments[1] = (void *)wide;
  if (MISTAKE("narrow")) arguments[1] = &narrow.value;
  cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);

  struct { CUdeviceptr to; long long value; int unused; } packed = {data, 7, 0};
  size_t size = MISTAKE("packed") ? sizeof packed.to : 20;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
  return cuCtxSynchronize() != CUDA_SUCCESS;
}
