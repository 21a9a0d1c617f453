"""Runs 600,000 small operators that each allocate their result, in PyTorch or CuPy."""

import importlib
import sys
import time

framework = importlib.import_module(sys.argv[1])
state = framework.ones(4096, **({"device": "cuda"} if sys.argv[1] == "torch" else {}))


def layer(values, depth):
    return layer(values, depth - 1) if depth else abs(values * 0.5 + values) - values


float(layer(state, 0)[0])
started = time.perf_counter()
for _ in range(150_000):
    result = layer(state, 12)
float(result[0])
print(f"trained in {time.perf_counter() - started:.3f} s")
