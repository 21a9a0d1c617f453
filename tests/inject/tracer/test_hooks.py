"""What a hook can do, and which calls get one."""

import subprocess

import pytest

from cudadiag.inject.tracer.build import SOURCE_FOLDER, compile_tracer
from cudadiag.model.trace import LEGACY_STREAM, PER_THREAD_STREAM
from tests.tracing import with_threads

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("dlfcn", "pthread", "stdio", "unistd"))


@pytest.fixture
def run_c(traced, build_c, standin):
    def run(source, *flags):
        driver = standin.folder / "libcuda.so.1"
        return traced(command=[build_c("program", HEADERS + source, "-pthread", *flags, driver)])

    return run


ORDERED = """
int cuStreamCreate(long *, int), cuEventRecord(long, long), cuStreamWaitEvent(long, long, int);
int cuMemAlloc_v2(long *, long), cuMemcpyHtoDAsync_v2(long, void *, long, long);
int cuStreamSynchronize(long), cuStreamSynchronize_ptsz(long), cuMemcpyHtoD_v2(long, void *, long);
int main(void) {
  long first, second, data;
  cuStreamCreate(&first, 0), cuStreamCreate(&second, 1), cuMemAlloc_v2(&data, 8);
  for (int i = 0; i < 3; ++i) cuMemcpyHtoDAsync_v2(data, &first, 8, first);
  cuEventRecord(99, first), cuStreamWaitEvent(second, 99, 0);
  cuStreamSynchronize(second), cuStreamSynchronize_ptsz(0), cuMemcpyHtoD_v2(data, &first, 8);
}
"""


def test_the_timeline_has_streams_events_and_waits(run_c):
    (process,) = run_c(ORDERED).processes
    first, second = (call.stream for call in process.calls[:2])
    assert [call.values for call in process.calls[:2]] == [(0,), (1,)]
    assert [(call.kind, call.stream, call.event) for call in process.calls[2:]] == [
        *[("copy", first, 0)] * 3,
        ("record-event", first, 99),
        ("wait-event", second, 99),
        ("wait", second, 0),
        ("wait", PER_THREAD_STREAM, 0),
        ("copy", LEGACY_STREAM, 0),
    ]


UNKNOWN = """
typedef int function(int, int, int, int, int, int, float, int, int);
function cuFromTheFuture;
int cuGetProcAddress_v2(const char *, function **, int, long, int *);
int main(void) {
  function *found;
  %s;
  printf("%%d %%d", found(0, 0, 0, 0, 0, 0, 0, 0, 0), found(1, 2, 3, 4, 5, 6, 7, 8, 9));
}
"""


@pytest.mark.parametrize(
    ("way", "flags"),
    [
        ('cuGetProcAddress_v2("cuFromTheFuture", &found, 13000, 0, 0)', []),
        ('found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuFromTheFuture")', []),
        ("found = cuFromTheFuture", ["-Wl,-z,relro,-z,now"]),
        ("\n#define found cuFromTheFuture\n", ["-Wl,-z,lazy"]),
    ],
)
def test_the_failure_of_a_function_with_no_hook_is_kept(run_c, way, flags):
    done = run_c(UNKNOWN % way, *flags)
    assert done.stdout == "0 45"
    assert [(c.api, c.result) for c in done.processes[0].calls] == [("cuFromTheFuture", 45)]


LIBRARY = """
int cuMemFree_v2(long);
int cublasSdot_v2(int count) { return cuMemFree_v2(count), count < 0 ? 7 : 0; }
float cublasSdot(int count) { return count / 2.f; }
"""
CALLER = """
int cublasSdot_v2(int);
float cublasSdot(int);
int main(void) { printf("%d %g", cublasSdot_v2(-1), cublasSdot(3)); }
"""


def test_a_librarys_refusal_is_kept_and_its_own_calls_are_still_traced(run_c, build_c, standin):
    library = build_c("libcublas.so", LIBRARY, "-shared", "-fPIC", standin.folder / "libcuda.so.1")
    done = run_c(CALLER, library)
    assert done.stdout == "7 1.5"
    calls = [(call.api, call.result, call.status) for call in done.processes[0].calls]
    assert calls == [("cuMemFree_v2", 1, 0), ("cublasSdot_v2", 0, 7)]


WAITERS = """
int cuCtxSynchronize(void);
static void *wait_for_ever(void *unused) { return cuCtxSynchronize(), unused; }
int main(void) {
  pthread_t thread;
  for (int i = 0; i < 70; ++i) pthread_create(&thread, NULL, wait_for_ever, NULL);
  sleep(2);
  _exit(0);
}
"""


@with_threads
def test_each_of_many_threads_has_its_own_unfinished_call(run_c, monkeypatch):
    monkeypatch.setenv("STANDIN_ENDLESS_KERNEL", "1")
    (process,) = run_c(WAITERS).processes
    assert len({call.thread for call in process.unfinished}) == 70


A_CHECK = """
#include "calls/calls.h"
static void shrink(struct call *call) { ARGUMENT(2) = LEAST(call->transfer.first.width, 8); }
static bool refuse(struct call *call) {
  call->result = 100;
  return true;
}
static const struct subscriber subscribers[] = {
    {KIND(CALL_COPY), .before = shrink},
    {KIND(CALL_INIT), .replace = refuse},
};
__attribute__((constructor)) static void start(void) {
  subscribe(&subscribers[0]);
  subscribe(&subscribers[1]);
}
"""


def test_a_check_can_change_a_call_or_replace_it(standin, tmp_path):
    (tmp_path / "check.c").write_text(A_CHECK)
    compile_tracer(tmp_path / "tracer.so", ["-O0", f"-I{SOURCE_FOLDER}", str(tmp_path / "check.c")])
    env = standin.env | {"LD_PRELOAD": f"{tmp_path}/tracer.so", "CUDADIAG_TRACE_DIR": str(tmp_path)}
    output = subprocess.check_output([standin.client, "init", "overrun"], env=env, text=True)
    assert output == "init 100\ncopy 0, errno kept 1\n"


MANY_SITES = """
int cuMemAlloc_v2(long *, long), cuStreamSynchronize(long);
__attribute__((optimize("O0"))) static void descend(int path, int rest, int depth) {
  if (!depth && path % 10) cuStreamSynchronize(0);
  else if (!depth) cuMemAlloc_v2(&(long){0}, 1 + path);
  else if (rest & 1) descend(path, rest >> 1, depth - 1);
  else descend(path, rest >> 1, depth - 1);
}
static void *visit_all(void *count) {
  for (int visit = 0; visit < 2 * (long)count; ++visit) {
    int path = visit % (long)count;
    descend(path, path << 16, 40);
  }
  return NULL;
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, visit_all, (void *)COUNT), pthread_join(thread, NULL);
}
"""


@with_threads
@pytest.mark.parametrize("count", [100, 15_000], ids=["remembered", "more than are remembered"])
def test_each_site_keeps_its_own_stack_on_a_second_visit(run_c, count):
    (process,) = run_c(MANY_SITES, f"-DCOUNT={count}L").processes
    pairs = {(buffer.size, buffer.made.stack) for buffer in process.allocations}
    assert len(process.allocations) == 2 * count // 10
    assert len(pairs) == len({stack for _, stack in pairs}) == count // 10
