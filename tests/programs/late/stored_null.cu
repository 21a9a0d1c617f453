// The argument is a live buffer; the null is a pointer inside it.
__global__ void clear_row(float **rows) { rows[0][threadIdx.x] = 0; }

int main() {
  float **rows;
  cudaMalloc(&rows, 8 * sizeof(float *));
  cudaMemset(rows, 0, 8 * sizeof(float *));
  clear_row<<<1, 32>>>(rows);
  return cudaDeviceSynchronize() != cudaSuccess;
}
