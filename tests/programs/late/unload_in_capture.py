"""Correct. Code is unloaded while a stream is being captured, as a garbage collector may do."""

import cupy

SOURCE = 'extern "C" __global__ void mark(float *to) { to[threadIdx.x] = 1; }'

buffer = cupy.zeros(32, cupy.float32)
module = cupy.cuda.function.Module()
module.load(cupy.cuda.compiler.compile_using_nvrtc(SOURCE)[0])
module.get_function("mark")((1,), (32,), (buffer,))
buffer += 1
cupy.cuda.Device().synchronize()
with cupy.cuda.Stream() as stream:
    stream.begin_capture()
    buffer += 1
    del module
    stream.end_capture().launch()
    stream.synchronize()
assert buffer.get().tolist() == [3] * 32
