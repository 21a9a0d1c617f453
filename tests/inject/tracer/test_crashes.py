"""A segmentation fault in GPU memory. The driver and the runtime are made up."""

import os
import signal
import subprocess
import sys

import pytest

from tests import cases
from tests.support import errors_in, line_with

CASES = [c for c in cases.CASES if c.group == "crashes" and c.file_name.endswith(".cu")]

PROGRAM = r"""
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
int cuInit(int), cuMemAlloc_v2(volatile char **, long), cuMemHostRegister_v2(void *, long, int);
static sigjmp_buf back;
static struct sigaction before;
static void tell(int number, siginfo_t *info, void *context) {
  sigset_t blocked;
  sigprocmask(0, NULL, &blocked);
  dprintf(1, "signal %d, code %d, USR1 blocked %d, before %d\n", number, info->si_code,
          sigismember(&blocked, SIGUSR1), before.sa_handler == SIG_DFL);
  if (!getenv("RETURN")) _exit(9);
}
static void jump(int number) { siglongjmp(back, 1); }
static int recurse(volatile char *up) { volatile char big[999] = {*up}; return recurse(big) + 1; }
static void stack_of(size_t size) { sigaltstack(&(stack_t){malloc(size), 0, size}, NULL); }

int main(int count, char **steps) {
  volatile char *gpu = NULL;
  struct sigaction own = {.sa_sigaction = tell, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigaddset(&own.sa_mask, SIGUSR1);
  for (char **step = steps + 1; *step; ++step) {
#define STEP(name) if (!strcmp(*step, name))
    STEP("init") cuInit(0), cuMemAlloc_v2(&gpu, 4096);
    STEP("handler") sigaction(SIGSEGV, &own, &before);
    STEP("once") own.sa_flags |= SA_RESETHAND, setenv("RETURN", "1", 1);
    STEP("signal") dprintf(1, "default %d\n", signal(SIGSEGV, jump) == SIG_DFL);
    STEP("unseen") sysv_signal(SIGSEGV, jump);
    STEP("stack") stack_of(1 << 16);
    STEP("small-stack") stack_of(SIGSTKSZ / 2);
    STEP("vfork") if (!vfork()) signal(SIGSEGV, SIG_DFL), _exit(0);
    STEP("fork") if (fork()) return wait(NULL) < 0;
    STEP("probe") if (!sigsetjmp(back, 1)) gpu[0] = 1;
    STEP("touch") count = gpu[100];  // touch
    STEP("null") *(volatile char *)8 = 0;
    STEP("registered") {
      volatile char *host = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      cuMemHostRegister_v2((void *)host, 4096, 0), host[0] = 1;
    }
    STEP("overflow") recurse("");
    STEP("raise") raise(SIGSEGV);
    STEP("kill") kill(getpid(), SIGSEGV);
  }
  return puts("the end") < 0;
}
"""


@pytest.fixture
def program(build_c, streaming):
    return build_c("crash", PROGRAM, "-g", streaming.folder / "libcuda.so.1")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_case(nvcc, streaming, case):
    report = streaming.run_case(case).report
    case.check(report)
    assert not any("host debugger" in gap for gap in report["gaps"])


@pytest.mark.parametrize(
    ("steps", "is_found"),
    [
        ("init touch", True),
        ("handler init touch", True),
        ("init handler touch", True),
        ("init once handler touch", True),
        ("stack handler init touch", True),
        ("handler init vfork touch", True),
        ("small-stack handler init touch", None),
        ("init fork touch", None),
        ("init signal probe probe", False),
        ("signal init probe", False),
        ("init unseen probe", False),
        ("init null", False),
        ("init registered", False),
        ("init handler null", False),
        ("init stack handler overflow", False),
        ("init overflow", False),
        ("init raise", False),
        ("init kill", False),
        ("handler init raise", False),
        ("init handler kill", False),
    ],
)
def test_the_program_behaves_as_on_its_own(streaming, program, tracer, tmp_path, steps, is_found):
    def ending(**variables):
        environment = os.environ | streaming.env | variables
        command = [program, *steps.split()]
        done = subprocess.run(command, env=environment, capture_output=True, timeout=30)
        return done.returncode, done.stdout

    assert ending(LD_PRELOAD=str(tracer), CUDADIAG_TRACE_DIR=str(tmp_path)) == ending()
    if is_found is not None:
        found = errors_in(streaming.run("--fast", program, *steps.split()).report)
        line = line_with(tmp_path / "crash.c", "// touch")
        shown = [(each["cause"], each["location"]["line"]) for each in found]
        assert shown == [("device-pointer-on-host", line)] * is_found


PYTHON = """
import ctypes, faulthandler
driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
driver.cuInit(0)
faulthandler.enable()
driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(4096))
ctypes.string_at(address.value + 16, 8)
"""


def test_python_keeps_its_traceback_and_gets_its_line(streaming, tmp_path):
    (tmp_path / "peek.py").write_text(PYTHON)
    done = streaming.run("--fast", sys.executable, "peek.py", cwd=tmp_path)
    (found,) = errors_in(done.report)
    assert f"Fatal Python error: {signal.strsignal(signal.SIGSEGV)}" in done.stderr
    assert [label["line"] for label in found["labels"]] == [7, 6]
    assert found["labels"][0]["text"] == "reads 16 bytes into a 4,096-byte buffer"
