// One bug for each argument, and with a second argument its correct twin.
#include <cstring>
#include <vector>

#include "check.h"

struct Image {
  int width, height;
  unsigned char *gray;
  const float *light;
};

__global__ void terminate(char *text, int length) { text[length] = 0; }

__global__ void blend(const float *left, const float *right, float *mixed, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) mixed[i] = left[i] + right[i];
}

__global__ void expose(Image image, int rows) {
  int x = threadIdx.x, y = blockIdx.x;
  if (y < rows) image.gray[y * image.width + x] = image.light[x] * 255;
}

__global__ void tally(const int *labels, int *counts) { atomicAdd(&counts[labels[threadIdx.x]], 1); }

__global__ void sum_rows(const double *matrix, double *sums, int columns) {
  double sum = 0;
  for (int column = 0; column < columns; ++column) sum += matrix[threadIdx.x * columns + column];
  sums[threadIdx.x] = sum;
}

__global__ void mark_rows(short **rows, int column) { rows[threadIdx.x][column] = 1; }

__global__ void paint(char *plane, size_t pitch) { ((float *)(plane + blockIdx.x * pitch))[threadIdx.x] = 1; }

__global__ void count_up(int *values, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = i;
}

__global__ void follow(float *const *table, float *out) { out[threadIdx.x] = table[0][threadIdx.x]; }

template <class T>
T *zeros(size_t count) {
  T *made;
  CHECK(cudaMalloc(&made, count * sizeof(T)));
  CHECK(cudaMemset(made, 0, count * sizeof(T)));
  return made;
}

int main(int count, char **words) {
  auto is = [&](const char *name) { return !strcmp(words[1], name) || !strcmp(words[1], "all"); };
  const int slip = count == 2;
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  if (is("one_byte")) {
    char *text = zeros<char>(37 + !slip);
    terminate<<<1, 1>>>(text, 37);
  }
  if (is("short_input")) {
    float *left = zeros<float>(5000);
    float *right = zeros<float>(5000 - 600 * slip);
    float *mixed = zeros<float>(5000);
    blend<<<20, 256>>>(left, right, mixed, 5000);
  }
  if (is("short_output")) {
    float *large = zeros<float>(5000), *spare = zeros<float>(5000);
    float *small = zeros<float>(5000 - 8 * slip);
    blend<<<20, 256>>>(large, large, small, 5000);
    blend<<<20, 256>>>(large, large, spare, 5000);
  }
  if (is("struct_field")) {
    Image image = {96, 50, nullptr, zeros<float>(96)};
    image.gray = zeros<unsigned char>(96 * 50);
    expose<<<64, 96>>>(image, image.height + slip);
  }
  if (is("marker")) {
    int *counts = zeros<int>(10);
    int *labels = zeros<int>(32), missing = -slip;
    CHECK(cudaMemcpy(labels + 5, &missing, sizeof missing, cudaMemcpyHostToDevice));
    tally<<<1, 32>>>(labels, counts);
  }
  if (is("long_rows")) {
    double *matrix = zeros<double>(64 * 100);
    sum_rows<<<1, 64>>>(matrix, zeros<double>(64), 100 + 2 * slip);
  }
  if (is("row_table")) {
    std::vector<short *> rows;
    for (int i = 0; i < 4; ++i) rows.push_back(zeros<short>(21));
    short **table = zeros<short *>(4);
    CHECK(cudaMemcpy(table, rows.data(), 4 * sizeof(short *), cudaMemcpyHostToDevice));
    mark_rows<<<1, 4>>>(table, 20 + slip);
  }
  if (is("pitched")) {
    char *plane;
    size_t pitch;
    CHECK(cudaMallocPitch(&plane, &pitch, 100 * sizeof(float), 30));
    paint<<<30 + slip, 100>>>(plane, pitch);
  }
  if (is("ordered")) {
    int *values;
    CHECK(cudaMallocAsync(&values, 3000 * sizeof(int), stream));
    count_up<<<1, 128, 0, stream>>>(values, 3000 + 40 * slip);
    CHECK(cudaFreeAsync(values, stream));
  }
  if (is("stale_table")) {
    float *weights = zeros<float>(256);
    float **table = zeros<float *>(1), *out = zeros<float>(256);
    CHECK(cudaMemcpy(table, &weights, sizeof weights, cudaMemcpyHostToDevice));
    if (slip) CHECK(cudaFree(weights));
    follow<<<1, 256>>>(table, out);
  }
  CHECK(cudaDeviceSynchronize());
  puts("finished");
  return failures;
}
