"""Caches every resampled volume with CuPy, and so fills the GPU."""

import functools

import cupy as cp


@functools.cache
def volume(number):
    return cp.empty((1024, 1024, 256), cp.float32)


mask = cp.zeros((1024, 1024))
for number in range(200):
    volume(number)
