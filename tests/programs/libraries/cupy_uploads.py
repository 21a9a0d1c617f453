"""Uploads two arrays with CuPy in one stream, and sums the first in another."""

import sys
import time

import cupy as cp
import numpy as np

upload, compute = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
with upload:
    prices = cp.asarray(np.ones(50_000, np.float32))
    time.sleep(0.05)
    volumes = cp.asarray(np.zeros(50_000, np.float32))
if sys.argv[-1] != "no-wait":
    compute.wait_event(upload.record())
with compute:
    doubled = prices * 2
cp.cuda.Device().synchronize()
print("finished", doubled.size, volumes.size)
