import numpy

# numba-cuda still expects this alias, which NumPy 2.5 has dropped.
numpy.row_stack = numpy.vstack
from numba import cuda


@cuda.jit
def bump(values):
    i = cuda.grid(1)
    if i < values.size:
        values[i] += 1


values = cuda.to_device(numpy.zeros(100, dtype=numpy.float32))
bump[4, 32](values)
assert values.copy_to_host().sum() == 100
