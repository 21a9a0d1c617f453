"""Launches through cuda.core. With `float`, a Python float goes to a `float` parameter."""

import sys

import numpy as np
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = """
extern "C" __global__ void ramp(float *values, float slope, size_t count) {
  if (threadIdx.x < count) values[threadIdx.x] = slope * threadIdx.x;
}
"""
device = Device()
device.set_current()
stream = device.create_stream()
program = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}"))
ramp = program.compile("cubin").get_kernel("ramp")
values = device.allocate(400, stream=stream)
slope = 0.1 if "float" in sys.argv else np.float32(0.1)
launch(stream, LaunchConfig(grid=1, block=128), ramp, values, slope, 100)
stream.sync()
values.close(stream)
print("done")
