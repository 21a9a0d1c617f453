// Uploads a matrix with cuBLAS's own helper.
#include <cublas_v2.h>
#include <vector>

#include "mistake.h"

int main(int argc, char **argv) {
  const int rows = 300, columns = 200;
  std::vector<double> host(rows * columns, 1.0);
  double *matrix;
  CHECK(cudaMalloc(&matrix, host.size() * (MISTAKE("floats") ? sizeof(float) : sizeof(double))));
  return cublasSetMatrix(rows, columns, sizeof(double), host.data(), rows, matrix, rows);
}
