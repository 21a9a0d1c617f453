"""Runs a script on the real CuPy with no GPU, over launching_driver.c.

CuPy has the CUDA runtime linked in, and that cannot start on a made-up driver. So the few runtime
functions that arrays need are swapped in the table from which CuPy's other modules import them.
"""

import ctypes
import runpy
import sys
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object

from cupy_backends.cuda.api import runtime

driver, api = ctypes.CDLL("libcuda.so.1"), ctypes.pythonapi
api.PyCapsule_GetName.restype = c_void_p
api.PyCapsule_New.restype = py_object


def allocate(size, *_):
    address = c_void_p()
    driver.cuMemAlloc_v2(ctypes.byref(address), c_size_t(size))
    return address.value


def made_by(function):
    def make(flags, *_):
        handle = c_void_p()
        function(ctypes.byref(handle), c_int(flags))
        return handle.value

    # The real runtime has no frame that could pass for the user's.
    make.__code__ = make.__code__.replace(co_filename="<runtime>")
    return make


def passed_to(function):
    return lambda first, second, *_: function(c_size_t(first), c_size_t(second), 0)


def attribute(number, *_):
    value = c_int()
    driver.cuDeviceGetAttribute(ctypes.byref(value), c_int(number), 0)
    return value.value


def copy(to, source, size, *_):
    ctypes.memmove(to, source, size)


NUMBERS = {
    "getDevice": lambda *_: 0,
    "getDeviceCount": lambda *_: 1,
    "runtimeGetVersion": lambda *_: 13000,
    "driverGetVersion": lambda *_: 13000,
    "streamIsCapturing": lambda *_: 0,
    "deviceGetAttribute": attribute,
    "malloc": allocate,
    "streamCreateWithPriority": made_by(driver.cuStreamCreate),
    "eventCreateWithFlags": made_by(driver.cuEventCreate),
}
IGNORED = "_ensure_context setDevice free memsetAsync streamSynchronize streamDestroy eventDestroy"
ACTIONS = dict.fromkeys(IGNORED.split(), lambda *_: None) | {
    "memcpy": copy,
    "memcpyAsync": copy,
    "eventRecord": passed_to(driver.cuEventRecord),
    "streamWaitEvent": passed_to(driver.cuStreamWaitEvent),
    "deviceSynchronize": lambda *_: driver.cuCtxSynchronize(),
}
kept = []
for result, functions in ((c_size_t, NUMBERS), (py_object, ACTIONS)):
    for name, function in functions.items():
        kept.append(ctypes.PYFUNCTYPE(result, c_size_t, c_size_t, c_size_t)(function))
        signature = c_char_p(api.PyCapsule_GetName(py_object(runtime.__pyx_capi__[name])))
        runtime.__pyx_capi__[name] = api.PyCapsule_New(kept[-1], signature, None)
        setattr(runtime, name, function)

driver.cuInit(0)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
