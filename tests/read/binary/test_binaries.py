"""Reading host binaries: device symbols' stand-ins and source lines, on files built by nvcc."""

import subprocess

import pytest

from cudadiag.read.binary.elf import Elf
from cudadiag.read.binary.mapping import mapped
from cudadiag.read.binary.static_variables import variables_at
from cudadiag.recording.symbolize import name_offsets
from tests.support import STANDIN, line_with

PROGRAM = """
__device__ int before[8];
namespace ns { __constant__ float palette[16]; }
static __device__ long hidden;
float on_host[4];
__global__ void use(float *out) { *out = before[0] + ns::palette[1] + ++hidden; }
int main() { use<<<1, 1>>>(on_host); }
"""
EXPECTED = {
    "before": (32, "__device__"),
    "ns::palette": (64, "__constant__"),
    "hidden": (8, "__device__"),
}


def symbol_addresses(path):
    with mapped(str(path)) as data:
        return {symbol.name: symbol.address for symbol in Elf(data).symbols()}


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_90",
        "-O2 -arch=sm_90 -Xfatbin -compress-all",
        "-O2 -arch=compute_80 -Xcompiler -no-pie,-fno-pie",
        "-rdc=true -arch=sm_90",
    ],
)
def test_a_symbols_stand_in_is_found_with_and_without_a_symbol_table(nvcc, tmp_path, flags):
    (tmp_path / "app.cu").write_text(PROGRAM)
    subprocess.run([nvcc, "app.cu", "-o", "app", *flags.split()], cwd=tmp_path, check=True)
    subprocess.run(["strip", "app", "-o", "stripped"], cwd=tmp_path, check=True)
    addresses = symbol_addresses(tmp_path / "app")
    bias = 0x5555_0000_0000

    def found(file, word):
        address = next(at for name, at in addresses.items() if word in name and "use" not in name)
        elf = Elf((tmp_path / file).read_bytes())
        return [(v.name, v.size, v.space) for v in variables_at(elf, bias, [bias + address + 4])]

    for name, (size, space) in EXPECTED.items():
        assert found("app", name.removeprefix("ns::")) == [(name, size, space)]
        assert found("stripped", name.removeprefix("ns::")) == [(name, size, space)]
    assert found("app", "on_host") == [("on_host", 16, "")]
    assert found("stripped", "on_host") == []


@pytest.mark.parametrize("has_addr2line", [True, False])
def test_an_address_gets_its_function_and_line(standin, monkeypatch, has_addr2line):
    if not has_addr2line:
        monkeypatch.setenv("PATH", "")
    address = symbol_addresses(standin.client)["overrun"]
    (frame,) = name_offsets(str(standin.client), [address], with_lines=True)[address]
    line = line_with(STANDIN / "client.c", "void overrun(")
    assert (frame.function, frame.file, frame.line) == ("overrun", str(STANDIN / "client.c"), line)
