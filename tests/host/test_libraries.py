"""`doctor` on made-up Python environments and toolkits."""

import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support import cudadiag

CUDNN = "nvidia/cudnn/lib/libcudnn.so.9"


def install(site, name, version, *files, needs=()):
    info = site / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir(parents=True)
    required = "".join(f"Requires-Dist: {text}\n" for text in needs)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{required}")
    (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))
    for file in files:
        write(site / file, "")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def site(tmp_path):
    """PyTorch for CUDA 12.4, with the cuDNN that it needs."""
    site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": tmp_path}))
    needs = [
        'nvidia-cudnn-cu12==9.1.0.70; platform_system == "Linux"',
        'nvidia-nccl-cu12; extra == "many"',
    ]
    install(site, "torch", "2.5.1", needs=needs)
    write(site / "torch/version.py", "cuda: Optional[str] = '12.4'\n")
    install(site, "nvidia-cudnn-cu12", "9.1.0.70", CUDNN)
    return site


def warnings(site, name="libraries", **env):
    env = {"PYTHONPATH": str(site), "LD_LIBRARY_PATH": "", **env}
    checks = json.loads(cudadiag("doctor", "--format", "json", env=env).stdout)["checks"]
    own = (check for check in checks if (check["name"], check["status"]) == (name, "warning"))
    return [" ".join([check["message"], *check["help"]]) for check in own]


def test_wheels_that_fit_give_no_warning(site):
    assert warnings(site, LD_LIBRARY_PATH=str((site / CUDNN).parent)) == []


@pytest.mark.parametrize(
    ("wheels", "words"),
    [
        (
            [("jax-cuda12-plugin", "0.6", [], ["nvidia-cudnn-cu12>=9.8"])],
            "needs nvidia-cudnn-cu12>=9.8, but 9.1.0.70 is installed",
        ),
        ([("tool", "1", [], ["nvidia-cufft-cu12"])], "nvidia-cufft-cu12, which is not installed"),
        ([("nvidia-cudnn-cu11", "9.1.0.70", [CUDNN], [])], "installed over each other"),
        ([("nvidia-cudnn-cu11", "8.5", [CUDNN[:-1] + "8"], [])], "two CUDA versions"),
        ([("cupy-cuda12x", "13", [], []), ("cupy-cuda13x", "13", [], [])], "over each other"),
        (
            [
                ("nvidia-nvjitlink-cu12", "12.1.105", [], []),
                ("nvidia-cuda-runtime-cu12", "12.4.127", [], []),
            ],
            "nvidia-nvjitlink-cu12>=12.4",
        ),
    ],
)
def test_wheels_that_clash(site, wheels, words):
    for name, version, files, needs in wheels:
        install(site, name, version, *files, needs=needs)
    (warning,) = warnings(site)
    assert words in warning


@pytest.mark.parametrize(("version", "count"), [("9.0.0", 1), ("9.1.0", 0)])
def test_only_another_version_on_the_loaders_path_shadows_a_wheel(site, tmp_path, version, count):
    folder = tmp_path / "lib64"
    write(folder / f"libcudnn.so.{version}", "")
    (folder / "libcudnn.so.9").symlink_to(f"libcudnn.so.{version}")
    found = warnings(site, LD_LIBRARY_PATH=str(folder))
    assert [f"({version})" in text and f"take {folder}" in text for text in found] == [True] * count


def test_a_library_that_lacks_a_symbol_is_found_by_loading_it(site, tmp_path):
    pytest.importorskip("cuda.pathfinder")
    write(site / "sitecustomize.py", f"import site\nsite.PREFIXES.append({str(tmp_path)!r})\n")
    file = "nvidia/cufft/lib/libcufft.so.11"
    install(site, "nvidia-cufft-cu12", "11.2", file)
    source = "void __nvJitLinkComplete_12_4(); void plan() { __nvJitLinkComplete_12_4(); }"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", site / file]
    subprocess.run(command, input=source, text=True, check=True)
    (warning,) = warnings(site)
    assert "libcufft.so.11: undefined symbol: __nvJitLinkComplete_12_4" in warning


@pytest.mark.parametrize(
    ("release", "gcc", "expected"),
    [
        ("12.1", "12.3.0", []),
        ("11.8", "12.3.0", ["PyTorch is built for CUDA 12.4"]),
        ("12.1", "13.2.0", ["-ccbin g++-12"]),
    ],
)
def test_nvcc_must_fit_pytorch_and_the_host_compiler(site, tmp_path, release, gcc, expected):
    home = tmp_path / "cuda"
    write(home / "bin/nvcc", f"#!/bin/sh\necho release {release}, V{release}.1\n")
    write(home / "bin/gcc", f"#!/bin/sh\necho {gcc}\n")
    write(home / "include/crt/host_config.h", "#if __GNUC__ > 12\n")
    found = warnings(site, "toolkit", PATH=f"{home}/bin:/usr/bin:/bin", CUDA_HOME=str(home))
    found = [text for text in found if "PyTorch" in text or "GCC" in text]
    assert len(found) == len(expected)
    assert all(words in text for words, text in zip(expected, found, strict=True))
