// For `--tool streamcheck`: copies GPU code that is loaded at run time, for the PTX in it, which
// says what a kernel touches. recording/footprints.py reads the copies.
#include "stream_hooks.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// One copy is smaller than the trace, and so within any limit on a file's size.
enum { IMAGE_BYTES = 8 << 20, ALL_BYTES = 256 << 20 };

static void copy_image(word handle, const void *image, size_t size) {
  static size_t copied;
  if (size > IMAGE_BYTES || copied + size > ALL_BYTES) return;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%d-%u.code", trace_folder(), getpid(), image_of(handle));
  int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) return;
  if (write(file, image, size) == (ssize_t)size) copied += size;
  else unlink(path);
  close(file);
}

// Of a cubin, which ends with one of its two tables, or of PTX. A fat binary has a zero in its
// first word, and so is passed over; it is nearly always part of one of the program's files.
static size_t image_size(const char *image) {
  Elf64_Ehdr header;
  if (strncmp(image, ELFMAG "\2", SELFMAG + 1)) return strnlen(image, IMAGE_BYTES + 1);
  memcpy(&header, image, sizeof header);
  size_t sections = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  size_t segments = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
  return sections > segments ? sections : segments;
}

// Now, since a compiler may write the next kernel to the same path.
static void copy_file(word handle, const char *path) {
  struct stat status;
  int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return;
  size_t size = fstat(file, &status) ? 0 : status.st_size;
  void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (image != MAP_FAILED) copy_image(handle, image, size), munmap(image, size);
  close(file);
}

void follow_load(const struct call *call) {
  if (call->hook->role == &role_load_file) return copy_file(RETURNED(0), POINTER(1));
  size_t size = image_size(POINTER(1));
  if (size <= IMAGE_BYTES && memmem(POINTER(1), size, ".entry", strlen(".entry")))
    copy_image(RETURNED(0), POINTER(1), size);
}
