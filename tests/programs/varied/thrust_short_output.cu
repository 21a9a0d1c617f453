#include "check.h"
#include <thrust/device_vector.h>
#include <thrust/transform.h>

int main() {
  thrust::device_vector<int> in(1000, 1);
  thrust::device_vector<int> out(900);
  thrust::transform(in.begin(), in.end(), out.begin(), cuda::std::negate<int>());
  return failures;
}
