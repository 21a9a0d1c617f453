"""Reads the GPU code in a file, and compares it with GPUs."""

from collections.abc import Sequence
from dataclasses import replace

from cudadiag.cuda import architectures
from cudadiag.diagnose.compatibility import judge
from cudadiag.model.errors import InputError
from cudadiag.model.inspection import Contents, Fit, Gpu, Inspection
from cudadiag.read.binary.gpu_code import read_file_contents

_WORST_FIRST: tuple[Fit, ...] = ("cannot-run", "partly", "unknown", "runs")


def _named_gpu(text: str) -> Gpu:
    arch = architectures.parse_arch(text)
    if arch is None:
        raise InputError(
            f"--gpu {text} is not an architecture such as sm_90 or 9.0; "
            "`nvidia-smi --query-gpu=compute_cap --format=csv` shows a GPU's"
        )
    return Gpu(arch)


def _named_driver(text: str) -> int:
    version = architectures.parse_release(text)
    if version is None:
        raise InputError(
            f"--driver {text} is not a CUDA version such as 12.4; nvidia-smi shows a driver's"
        )
    return version


def _local_gpus() -> list[Gpu]:
    from cudadiag.host.driver import probe_driver

    return [Gpu(d.arch, d.name, d.driver_version) for d in probe_driver().devices]


def _why_no_code(contents: Contents) -> str:
    if contents.kind == "unknown":
        return (
            "it is not a Linux program, library or object, nor a fatbin, cubin or PTX file; "
            "if it is a package or a script, inspect the libraries that it holds or loads"
        )
    if contents.empty_modules:
        return "it was built with CUDA, but holds no kernels; inspect the libraries that it loads"
    return "it holds no GPU code; its kernels may be in a library (see `ldd`) or made at run time"


def inspect(path: str, gpus: Sequence[str] = (), driver: str | None = None) -> Inspection:
    """Compares with the named GPUs, or else with this machine's."""
    named = [_named_gpu(text) for text in gpus]
    version = 0 if driver is None else _named_driver(driver)
    contents = read_file_contents(path)
    if contents.damage:
        message = f"it is damaged: {contents.damage}; build or copy it again"
        return Inspection(path, contents, "damaged", message=message)
    if not contents.modules:
        return Inspection(path, contents, "no-gpu-code", message=_why_no_code(contents))
    compared = dict.fromkeys(
        replace(gpu, driver_version=version or gpu.driver_version) for gpu in named or _local_gpus()
    )
    if not compared:
        message = "no GPU was compared, since none was found here; name one, as in --gpu sm_90"
        return Inspection(path, contents, "not-compared", message=message)
    verdicts = tuple(judge(contents, gpu) for gpu in compared)
    outcome = min((verdict.outcome for verdict in verdicts), key=_WORST_FIRST.index)
    return Inspection(path, contents, outcome, verdicts)
