"""A short kernel whose module is unloaded at once. Usage: cupy_worker.py good|bad here|forked"""

import multiprocessing
import sys

SOURCE = r"""
extern "C" __global__ void mark(float *to, long long stride) {
  if (threadIdx.x == 31) to[stride] = 1;
}
"""


def work():
    import cupy

    buffer = cupy.empty(256, cupy.float32)
    stride = cupy.int64(1 << 36 if sys.argv[1] == "bad" else 1)
    module = cupy.cuda.function.Module()
    module.load(cupy.cuda.compiler.compile_using_nvrtc(SOURCE)[0])
    module.get_function("mark")((1,), (32,), (buffer, stride))
    cupy.cuda.Device().synchronize()
    del module


if sys.argv[2] == "forked":
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
else:
    work()
