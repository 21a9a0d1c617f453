// The #line keeps the path of the machine that builds this out of its line info.
#line 1 "/src/fill.cu"
__global__ void fill(int *values) { values[threadIdx.x] = 1; }
