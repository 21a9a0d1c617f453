// Finds the file whose code made a call, past CUDA's own runtime.
#include "records.h"

#include <link.h>
#include <string.h>
#include <unwind.h>

enum { MAX_FRAMES = 16, MAX_FILES = 256, MAX_PATH = 256, STACKS = 1 << 16 };

struct search {
  word address;
  int frames;
  bool is_ours;
  char path[MAX_PATH];
};

// dladdr would also look for a symbol, which takes milliseconds in a framework's library.
static int match_module(struct dl_phdr_info *module, size_t size, void *data) {
  (void)size;
  struct search *search = data;
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum;
       ++part) {
    word start = module->dlpi_addr + part->p_vaddr;
    if (part->p_type != PT_LOAD || search->address - start >= part->p_memsz) continue;
    size_t length = strlen(module->dlpi_name);
    strcpy(search->path, module->dlpi_name + length - LEAST(length, MAX_PATH - 1));
    search->is_ours = (word)match_module - start < part->p_memsz;
    return 1;
  }
  return 0;
}

bool is_in_file(word address, const char *part) {
  struct search search = {.address = address};
  return dl_iterate_phdr(match_module, &search) && strstr(search.path, part);
}

static _Unwind_Reason_Code try_frame(struct _Unwind_Context *context, void *data) {
  struct search *search = data;
  search->address = _Unwind_GetIP(context);
  bool is_passed =
      dl_iterate_phdr(match_module, search) &&
      (search->is_ours || strstr(search->path, "/libcudart") || strstr(search->path, "san.so"));
  return is_passed && ++search->frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// The end of its path, for the current stack, whose number is given. Equal paths are one pointer.
const char *calling_file(uint32_t stack) {
  static char files[MAX_FILES][MAX_PATH];
  static unsigned count;
  static uint32_t answers[STACKS];  // a stack's number, and in the low byte its file's
  uint32_t answer = __atomic_load_n(&answers[stack % STACKS], __ATOMIC_ACQUIRE), known = 0;
  if (answer >> 8 == stack) return files[answer % MAX_FILES];
  struct search search = {0};
  _Unwind_Backtrace(try_frame, &search);
  lock_trace();
  while (known < count && strcmp(files[known], search.path)) ++known;
  if (known == count && count < MAX_FILES) strcpy(files[count++], search.path);
  if (known < MAX_FILES)
    __atomic_store_n(&answers[stack % STACKS], stack << 8 | known, __ATOMIC_RELEASE);
  unlock_trace();
  return known < MAX_FILES ? files[known] : "";
}
