"""Describes a batch of images to cuDNN, and does not read the status."""

import ctypes
import sys

from cuda.pathfinder import load_nvidia_dynamic_lib

load_nvidia_dynamic_lib("cudnn")
cudnn = ctypes.CDLL("libcudnn.so.9")
handle, images = ctypes.c_void_p(), ctypes.c_void_p()
cudnn.cudnnCreate(ctypes.byref(handle))
cudnn.cudnnCreateTensorDescriptor(ctypes.byref(images))
height = 28 if sys.argv[1] == "fixed" else 4 - 7 + 1
cudnn.cudnnSetTensor4dDescriptor(images, 0, 0, 16, 3, height, 28)
