// Load for the stand-in driver. `launches N` repeats one launch; `stacks N` works from N call stacks.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned), cuMemAlloc_v2(uint64_t *, uint64_t), cuMemFree_v2(uint64_t);
int cuModuleLoadData(void **, const char *), cuModuleGetFunction(void **, void *, const char *);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *, void **, void **);

static void *kernel;

static void work(int launches) {
  uint64_t buffer;
  cuMemAlloc_v2(&buffer, 4096);
  for (int i = 0; i < launches; ++i)
    cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, NULL, (void *[]){&buffer, &i}, NULL);
  cuMemFree_v2(buffer);
}

// Each bit of `path` picks one of two return addresses.
static void descend(int path, int depth) {
  if (!depth) work(1);
  else if (path & 1) descend(path >> 1, depth - 1);
  else descend(path >> 1, depth - 1);
}

int main(int words, char **arguments) {
  void *module;
  int count = atoi(arguments[words - 1]);
  cuInit(0);
  cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n");
  cuModuleGetFunction(&kernel, module, "_Z5scalePfi");
  if (!strcmp(arguments[1], "launches")) work(count);
  else for (int path = 0; path < count; ++path) descend(path, 16);
}
