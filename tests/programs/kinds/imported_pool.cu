// A parent shares a buffer of its memory pool with a child, which has just freed one of its own.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__global__ void mark(int *cells, int count) { cells[count - 1] = 1; }

// Sends or receives the pointer's handle, with the pool's descriptor.
static int pass(int channel, cudaMemPoolPtrExportData *data, int descriptor) {
  alignas(cmsghdr) char room[CMSG_SPACE(sizeof(int))] = {};
  iovec part{data, sizeof *data};
  msghdr message{nullptr, 0, &part, 1, room, sizeof room};
  cmsghdr *rights = CMSG_FIRSTHDR(&message);
  *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
  descriptor < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0);
  return *(int *)CMSG_DATA(rights);
}

int main() {
  const int count = 1 << 18;
  int channel[2], descriptor = -1, status = 0, *cells;
  socketpair(AF_UNIX, SOCK_DGRAM, 0, channel);
  cudaMemPool_t pool;
  cudaMemPoolPtrExportData data;
  if (!fork()) {
    CHECK(cudaMalloc(&cells, 64 << 20));
    CHECK(cudaFree(cells));
    void *handle = (void *)(long)pass(channel[1], &data, -1);
    CHECK(cudaMemPoolImportFromShareableHandle(&pool, handle, cudaMemHandleTypePosixFileDescriptor, 0));
    cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    CHECK(cudaMemPoolSetAccess(pool, &access, 1));
    CHECK(cudaMemPoolImportPointer((void **)&cells, pool, &data));
    mark<<<1, 1>>>(cells, count);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(cells));
    return failures;
  }
  cudaMemPoolProps kind{cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor};
  kind.location.type = cudaMemLocationTypeDevice;
  CHECK(cudaMemPoolCreate(&pool, &kind));
  CHECK(cudaMemPoolExportToShareableHandle(&descriptor, pool, kind.handleTypes, 0));
  CHECK(cudaMallocFromPoolAsync(&cells, count * sizeof(int), pool, 0));
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemPoolExportPointer(&data, cells));
  pass(channel[0], &data, descriptor);
  wait(&status);
  CHECK(cudaFree(cells));
  return failures + (status != 0);
}
