import cupy

matrix = cupy.arange(64 * 64, dtype=cupy.float32).reshape(64, 64)
print(float((matrix @ matrix.T).sum()) > 0)
