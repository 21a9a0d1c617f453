"""Cut, damaged and made-up files. CUDADIAG_FUZZ_EXAMPLES makes the search longer."""

import os
import struct

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cudadiag.diagnose.compatibility import judge
from cudadiag.model.inspection import Gpu
from cudadiag.read.binary import fatbin, gpu_contents
from cudadiag.read.binary.gpu_contents import read_contents
from tests.read.binary.builds import BINARIES, BUILDS, LIBRARY

FILES = {name: (BINARIES / name).read_bytes() for name in (*BUILDS, LIBRARY)}
GPUS = [Gpu(arch) for arch in (75, 80, 86, 90, 100, 103, 120)]
SIGNATURE = fatbin.FATBIN_MAGIC + b"\x01\x00\x10\x00"
names = st.sampled_from(sorted(FILES))
fuzz = settings(
    max_examples=int(os.environ.get("CUDADIAG_FUZZ_EXAMPLES", "300")),
    derandomize=True,
    database=None,
    deadline=5000,
)


def runs_on(data):
    contents = read_contents(data)
    return {gpu.arch for gpu in GPUS if contents.modules and judge(contents, gpu).outcome == "runs"}


def read_in_every_way(data):
    fatbin.sketch_targets(data)
    for entry in fatbin.entries(data):
        if entry.size < 1 << 20:
            assert len(fatbin.payload(data, entry)) <= entry.size
    contents = read_contents(data)
    assert not (contents.damage and contents.modules)


def test_the_whole_files_run_somewhere():
    assert [name for name, data in FILES.items() if not runs_on(data)] == ["lto.o", LIBRARY]


@fuzz
@given(names, st.floats(0, 1, exclude_max=True))
def test_a_cut_file_never_runs(name, share):
    data = FILES[name].rstrip(b"\n") if name.endswith(".ptx") else FILES[name]
    cut = data[: int(len(data) * share)]
    read_in_every_way(cut)
    assert not runs_on(cut)


def test_a_library_cut_between_its_members_is_damaged():
    data = FILES[LIBRARY]
    assert "past the end" in read_contents(data[: data.index(b"rdc.o/")]).damage


@fuzz
@given(names, st.lists(st.tuples(st.integers(0, 1 << 15), st.binary(max_size=8)), max_size=6))
def test_damage_anywhere_gives_no_traceback(name, edits):
    data = bytearray(FILES[name])
    for at, junk in edits:
        at %= len(data)
        data[at : at + len(junk)] = junk
    read_in_every_way(bytes(data))
    runs_on(bytes(data))


@fuzz
@given(names.filter(lambda name: name.endswith(".fatbin")), st.integers(0, 79), st.integers(0, 7))
@example("specific.fatbin", 58, 4)
def test_a_flipped_header_bit_never_makes_a_file_run_on_another_gpu(name, at, bit):
    data = bytearray(FILES[name])
    data[at] ^= 1 << bit
    assert runs_on(bytes(data)) <= runs_on(FILES[name])


@fuzz
@given(
    st.sampled_from([SIGNATURE, b"\x7fELF\x02\x01", b"!<arch>\n", b".version 9.0\n"]), st.binary()
)
def test_junk_after_a_magic_number_never_runs(magic, junk):
    read_in_every_way(magic + junk)
    assert not runs_on(magic + junk)


@pytest.mark.parametrize("name", ["zstd.fatbin", "lz4.fatbin", "plain.fatbin"])
def test_a_destroyed_image_is_noticed(name):
    data = bytearray(FILES[name])
    start = next(fatbin.entries(FILES[name])).start
    data[start : start + 64] = b"\xff" * 64
    assert read_contents(bytes(data)).damage


def test_an_absurd_size_is_not_unpacked():
    data = bytearray(FILES["zstd.fatbin"])
    struct.pack_into("<Q", data, 16 + 56, 1 << 60)
    assert "too large" in read_contents(bytes(data)).damage


def test_too_many_images_are_refused(monkeypatch):
    monkeypatch.setattr(gpu_contents, "MAX_IMAGES", 100)
    assert "more than 100 images" in read_contents(FILES["lz4.fatbin"] * 51).damage


def test_a_large_file_is_sampled(monkeypatch):
    monkeypatch.setattr(gpu_contents, "UNPACK_BUDGET", 40_000)
    contents = read_contents(FILES["zstd.fatbin"] * 50 + FILES["lz4.fatbin"] * 50)
    assert (len(contents.modules), contents.sampled, contents.line_info) == (100, True, "some")
