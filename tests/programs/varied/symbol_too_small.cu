#include "check.h"

__constant__ float mask[9];

int main() {
  double host[9] = {};
  CHECK(cudaMemcpyToSymbol(mask, host, sizeof host));
  return failures;
}
