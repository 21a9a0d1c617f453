from cuda.bindings import driver

driver.cuInit(0)
_, context = driver.cuDevicePrimaryCtxRetain(0)
driver.cuCtxSetCurrent(context)
_, data = driver.cuMemAlloc(4096)
driver.cuMemsetD32(data, 0, 4096)
