"""A pruned trace gives the report that the whole one does. The driver is made up."""

import subprocess
from dataclasses import replace

import pytest

from cudadiag import api
from cudadiag.recording import prune
from cudadiag.recording.folder import Recording

PROGRAM = """
#include <string.h>
typedef unsigned long word;
int cuInit(int), cuMemAlloc_v2(word *, word), cuMemFree_v2(word), cuCtxSynchronize(void);
int cuMemcpyHtoD_v2(word, void *, word), cuModuleLoadData(void **, char *);
int cuModuleGetFunction(void **, void *, char *);
int cuFromTheFuture(int, int, int, int, int, int, float, int, int);
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);
static char host[512];
static void *module, *scale, *fault;
static void launch(void *kernel, word data, int n) {
  cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, 0, (void *[]){&data, &n}, 0);
}
static void busy(void) {
  for (word i = 0, data; i < 1200; ++i)
    cuMemAlloc_v2(&data, 512), cuMemcpyHtoD_v2(data, host, 512),
        launch(scale, data, i), cuMemFree_v2(data);
}
int main(int count, char **words) {
  word table, stale;
  cuInit(0), cuModuleLoadData(&module, "");
  cuMemAlloc_v2(&table, 300 * 512), cuMemAlloc_v2(&stale, 64);
  cuModuleGetFunction(&scale, module, "_Z5scalePfi");
  cuModuleGetFunction(&fault, module, "_Z5faultPfi");
  cuMemFree_v2(stale);
  busy();
  if (strstr(words[1], "harmless")) cuFromTheFuture(704, 0, 0, 0, 0, 0, 0, 0, 0);
  for (int i = 0; i < 340; ++i)
    if (strstr(words[1], "walk")) cuMemcpyHtoD_v2(table + i * 512, host, 512);
  busy();
  for (int i = 0; i < 100; ++i)
    if (strstr(words[1], "fault")) launch(i < 99 ? scale : fault, i < 99 ? table : stale, i);
  if (strstr(words[1], "twice")) cuMemFree_v2(stale);
  for (int i = 0; i < 3000; ++i)
    if (strstr(words[1], "leaky")) cuMemAlloc_v2(&table, (1 << 20) + i);
  if (strstr(words[1], "full")) cuMemAlloc_v2(&table, 5ul << 30);
  for (int i = 0; i < 500; ++i) cuCtxSynchronize();
}
"""


@pytest.fixture(scope="module")
def program(standin, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pruned")
    (folder / "long.c").write_text(PROGRAM)
    driver = standin.folder / "libcuda.so.1"
    subprocess.run(["cc", "-g", "long.c", driver, "-o", "long"], cwd=folder, check=True)
    return folder / "long"


@pytest.mark.parametrize(
    ("story", "cause"),
    [
        ("walk", "copy-out-of-range"),
        ("harmless fault", "use-after-free"),
        ("twice", "invalid-free"),
        ("full", "out-of-memory"),
        ("leaky and full", "out-of-memory"),
    ],
)
def test_the_report_is_the_same(standin, program, tmp_path, monkeypatch, story, cause):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(standin.folder))
    monkeypatch.setattr("cudadiag.runner.record.has_driver", lambda: True)

    def run(name):
        report = api.run([program, story], fast=True, save=tmp_path / name)
        recording = Recording(tmp_path / name)
        (process,) = recording.processes(recording.manifest.runs[0])
        return [replace(found, time=0) for found in report.diagnostics], len(
            list(process.all_calls())
        )

    pruned, few = run("pruned")
    monkeypatch.setattr(prune, "_SMALL", 10**9)
    whole, many = run("whole")
    assert pruned == whole
    assert pruned[0].cause == cause
    assert few * 3 < many
