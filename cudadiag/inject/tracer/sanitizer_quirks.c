// Makes up for two things that compute-sanitizer does to the program.
#include "tracer.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// It drops empty variables from the environment. cudadiag lists them, separated by '='.
__attribute__((constructor)) static void restore_empty_variables(void) {
  const char *list = getenv("CUDADIAG_EMPTY_VARIABLES");
  char *names = list ? strdup(list) : NULL, *rest = names, *name;
  while ((name = strsep(&rest, "="))) setenv(name, "", false);
  free(names);
}

// In a child forked after CUDA was initialised, its first CUDA call waits for a sanitizer thread
// that the fork left behind, before any driver function is reached. To see that wait, and the
// user's line, the child redirects the sanitizer library's own import of pthread_cond_wait.
static void **wait_import;

static int noted_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
  // The sanitizer may start threads of its own here, for which waiting is normal.
  if (syscall(SYS_gettid) != getpid()) return pthread_cond_wait(condition, mutex);
  const word no_arguments[1] = {0};
  struct call call = {.hook = hook_named("cuCtxSynchronize"), .arguments = no_arguments};
  begin_call(&call);
  int result = pthread_cond_wait(condition, mutex);
  end_call(&call);
  return result;
}

static void redirect_wait(void) {
  word page_size = sysconf(_SC_PAGESIZE);
  if (!mprotect((void *)((word)wait_import & -page_size), page_size, PROT_READ | PROT_WRITE))
    *wait_import = noted_wait;
}

static word dynamic_value(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    if (module->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const ElfW(Dyn) *entry = (void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry)
      if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

static int find_wait_import(struct dl_phdr_info *module, size_t size, void *unused) {
  (void)size, (void)unused;
  if (!strstr(module->dlpi_name, "libsanitizer-collection")) return 0;
  const ElfW(Rela) *imports = (void *)dynamic_value(module, DT_JMPREL);
  const ElfW(Sym) *symbols = (void *)dynamic_value(module, DT_SYMTAB);
  const char *names = (void *)dynamic_value(module, DT_STRTAB);
  // glibc has made these addresses absolute; another loader may not have.
  if ((word)imports < module->dlpi_addr) return 1;
  for (size_t i = 0; i < dynamic_value(module, DT_PLTRELSZ) / sizeof *imports; ++i)
    if (!strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, "pthread_cond_wait"))
      wait_import = (void **)(module->dlpi_addr + imports[i].r_offset);
  return 1;
}

void watch_forked_children(void) {
  dl_iterate_phdr(find_wait_import, NULL);
  if (wait_import) pthread_atfork(NULL, NULL, redirect_wait);
}
