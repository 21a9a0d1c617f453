import cupy

square = cupy.RawKernel(
    'extern "C" __global__ void square(float *x) { x[blockIdx.x * 256 + threadIdx.x] *= 2; }',
    "square",
)
values = cupy.ones(1000, dtype=cupy.float32)
square((4,), (256,), (values,))
print(values.sum())
