// A made-up driver API program for the stand-in driver. Each argument names a step to take.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef uint64_t word;
int cuInit(unsigned), cuMemAlloc_v2(word *, word), cuMemFree_v2(word), cuCtxSynchronize(void);
int cuMemcpyHtoD_v2(word, const void *, word), cuModuleLoadData(void **, const char *);
int cuModuleGetFunction(void **, void *, const char *);
int cuDevicePrimaryCtxRetain(void **, int), cuDevicePrimaryCtxRelease_v2(int);
int cuDevicePrimaryCtxReset_v2(int), cuCtxGetCurrent(void **), cuCtxDestroy_v2(void *);
int cuModuleUnload(void *), cuStreamBeginCapture_v2(void *, int), cuStreamEndCapture(void *, void **);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                   void **, void **);

static char host[8192];

static void *latest_module;

static void *kernel_named(const char *name) {
  void *kernel;
  cuModuleLoadData(&latest_module, ".version 8.0\n.target sm_90\n");
  cuModuleGetFunction(&kernel, latest_module, name);
  return kernel;
}

static int launch(void *kernel, word data, int count) {
  void *arguments[] = {&data, &count};
  return cuLaunchKernel(kernel, 4, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL);
}

static void *work(void *kernel) {
  for (int i = 0; i < 200; ++i) {
    word data;
    cuMemAlloc_v2(&data, 4000);
    cuMemcpyHtoD_v2(data, host, 4000);
    launch(kernel, data, 1000);
    cuMemFree_v2(data);
  }
  return NULL;
}

static void overrun(void) {
  word data;
  cuMemAlloc_v2(&data, 4096);  // allocation
  errno = EDOM;
  int result = cuMemcpyHtoD_v2(data + 1024, host, 4096);  // overrun
  printf("copy %d, errno kept %d\n", result, errno == EDOM);
}

static void look_up(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*find)(const char *, void *, int, word, int *) = dlsym(driver, "cuGetProcAddress_v2");
  int (*allocate)(word *, word), (*allocate32)(unsigned *, unsigned), (*upload)(word, void *, word);
  find("cuGetProcAddress", &find, 13000, 0, NULL);
  find("cuMemAlloc", &allocate, 13000, 0, NULL);
  find("cuMemAlloc", &allocate32, 2000, 0, NULL);
  find("cuMemcpyHtoD", &upload, 13000, 2, NULL);
  word data;
  unsigned old;
  allocate(&data, 111);
  allocate32(&old, 222);
  printf("%u %d", old, upload(data, host, 112));
  printf(" %d", !dlerror());
  printf(" %d", dlsym(driver, "cuMemMap") == NULL && dlerror());
  printf(" %d", dlsym(RTLD_DEFAULT, "cuMemMap") == NULL && dlerror());
  printf(" %d\n", dlsym(RTLD_NEXT, "puts") == dlsym(RTLD_DEFAULT, "puts"));
}

static void run_threads(void) {
  pthread_t threads[16];
  void *kernel = kernel_named("_Z5scalePfi");
  for (int i = 0; i < 16; ++i) pthread_create(&threads[i], NULL, work, kernel);
  for (int i = 0; i < 16; ++i) pthread_join(threads[i], NULL);
}

// Two callers with frames of one size: only their return addresses tell them apart.
__attribute__((noinline)) static void from_left(void *kernel) { launch(kernel, 0, 1); }
__attribute__((noinline)) static void from_right(void *kernel) { launch(kernel, 0, 2); }

static void leave(int number) { _exit(number != SIGUSR1); }

static void *exit_now(void *status) { exit(status != NULL); }

static void spawn_and_fail(void) {
  if (!vfork()) _exit(127);
}

static void take(const char *step, char **rest) {
  word data;
  void *module, *context;
  pthread_t thread;
#define STEP(name) if (!strcmp(step, name))
  STEP("init") printf("init %d\n", cuInit(0));
  STEP("work") work(kernel_named("_Z5scalePfi"));
  STEP("overrun") overrun();
  STEP("look-up") look_up();
  STEP("threads") run_threads();
  STEP("huge") printf("allocate %d\n", cuMemAlloc_v2(&data, -4096));
  STEP("newer-arch") printf("load %d\n", cuModuleLoadData(&module, ".version 8.7\n.target sm_120\n"));
  STEP("fault") launch(kernel_named("_Z5faultPfi"), 0, 1000);  // faulty launch
  STEP("late") cuMemAlloc_v2(&data, 4000), launch(kernel_named("_Z4latePfi"), data, 1000);
  STEP("retain") cuDevicePrimaryCtxRetain(&context, 0);
  STEP("release") cuDevicePrimaryCtxRelease_v2(0);
  STEP("reset") cuDevicePrimaryCtxReset_v2(0);
  STEP("destroy") cuCtxGetCurrent(&context), cuCtxDestroy_v2(context);
  STEP("unload") cuModuleUnload(latest_module);
  STEP("load-unused") cuModuleLoadData(&latest_module, "");
  STEP("capture") cuStreamBeginCapture_v2(NULL, 0);
  STEP("end-capture") cuStreamEndCapture(NULL, NULL);
  STEP("crash-at-exit") atexit(abort);
  STEP("exit-in-thread") pthread_create(&thread, NULL, exit_now, NULL), pause();
  STEP("say") puts("got here"), fflush(stdout);
  STEP("_exit") _exit(0);
  STEP("exit-in-handler") signal(SIGUSR1, leave), raise(SIGUSR1);
  STEP("vfork") spawn_and_fail();
  STEP("sync") printf("sync %d\n", cuCtxSynchronize());  // innocent
  STEP("twins") {
    void *kernel = kernel_named("_Z5scalePfi");
    for (int i = 0; i < 3; ++i) from_left(kernel), from_right(kernel);
  }
  STEP("million") {
    void *kernel = kernel_named("_Z5scalePfi");
    for (int i = 0; i < 1000000; ++i) launch(kernel, 0, i);
  }
  STEP("churn") for (int i = 0; i < 100000; ++i) cuMemAlloc_v2(&data, 64), cuMemFree_v2(data);
  STEP("fork") {
    fflush(stdout);
    if (fork()) wait(NULL), exit(0);
  }
  STEP("exec") fflush(stdout), execv("/proc/self/exe", rest);
  STEP("daemon") if (fflush(stdout), fork() || setsid() < 0) exit(0);
  STEP("close") for (int file = 0; file < 256; ++file) close(file);
  STEP("chdir") if (chdir("/")) exit(9);
  STEP("flood") for (int i = 0; i < 200000; ++i) puts("flooding the output with a long and dull line");
  STEP("bytes") fputs("\xff\xfe not UTF-8 \x80\n", stderr);
  STEP("segfault") fflush(stdout), raise(SIGSEGV);
  STEP("kill") fflush(stdout), raise(SIGKILL);
  STEP("hang") printf("hanging %d\n", getpid()), fflush(stdout), sleep(120);
  STEP("fail") exit(7);
}

int main(int count, char **steps) {
  for (int i = 1; i < count; ++i) take(steps[i], steps + i);
  return 0;
}
