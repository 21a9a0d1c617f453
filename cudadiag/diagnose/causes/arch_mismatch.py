import re

from cudadiag.cuda import architectures
from cudadiag.cuda.frames import base_name, is_library_module
from cudadiag.diagnose.cause import Cause
from cudadiag.diagnose.incident import Incident
from cudadiag.diagnose.notices import quoted_note, status_of
from cudadiag.model.gpu import Device, GpuCode
from cudadiag.model.phrases import meaning_of
from cudadiag.model.report import Diagnostic, Role

CAUSE = Cause(
    "arch-mismatch",
    about_a_line=False,
    phrases=meaning_of(
        "no kernel image is available",
        "no binary for gpu",
        "has no device code compatible with CUDA arch",
        error="cudaErrorNoKernelImageForDevice",
    )
    | meaning_of(
        "is not compatible with the current PyTorch installation",
        "PyTorch no longer supports this GPU",
        error="cudaErrorNoKernelImageForDevice",
        tolerated=True,
    )
    | meaning_of(
        "unsupported gpu architecture",
        "is not defined for option 'gpu-",
        "invalid value for --gpu-architecture",
    ),
)

_ERRORS = ("cudaErrorNoKernelImageForDevice", "cudaErrorInvalidDeviceFunction")
_WHY_NOT_PTX = (
    "PTX is compiled only for its own or a later architecture, and with a suffix only for that one"
)
_WHY_NOT_MACHINE_CODE = (
    "machine code runs only within its own major version, and there is no PTX to compile"
)


def _rebuild_advice(arch: int, file: str) -> str:
    if not arch:
        return "rebuild for this GPU, as with `-arch=native`, or install a build that supports it"
    settings = architectures.build_settings(arch)
    if is_library_module(file):
        return (
            f"install a build of this library that supports sm_{arch}; an extension is rebuilt with"
            f" `{settings['PyTorch']}`"
        )
    return f"add `{settings['nvcc']}` to nvcc's flags, or give CMake `{settings['CMake']}`"


def _from_a_library_or_compiler(incident: Incident) -> Diagnostic | None:
    if incident.names(CAUSE):
        return incident.diagnostic(
            CAUSE,
            "likely",
            "the CUDA compiler does not know the architecture that it was asked for",
            notes=[quoted_note(incident)],
            help=[
                "use a toolkit that supports this GPU: `nvcc --list-gpu-arch` shows what one has"
            ],
        )
    status = status_of(incident)
    if status is None or status.causes != (CAUSE.name,):
        return None
    message = f"{status.name}: {status.meaning}"
    return incident.diagnostic(CAUSE, "likely", message, help=[status.next_step])


def _with_code(incident: Incident, code: GpuCode, device: Device) -> Diagnostic:
    owner = f"`{base_name(code.file)}`" if code.file else "the loaded module"
    subject = incident.kernel_name if incident.kernel else owner
    held = architectures.describe(code.targets)
    role: Role = "launch" if incident.kernel else "call"
    has_ptx = any(target.kind == "ptx" for target in code.targets)
    return incident.diagnostic(
        CAUSE,
        "confirmed",
        f"{subject} is built for {held}, but this GPU needs sm_{device.arch}",
        labels=[incident.label(role, incident.site, "this fails, so the kernel never runs")],
        notes=[
            f"{owner} holds it; the GPU is {device.name} (sm_{device.arch})",
            _WHY_NOT_PTX if has_ptx else _WHY_NOT_MACHINE_CODE,
        ],
        help=[_rebuild_advice(device.arch, code.file)],
    )


def _by_error_alone(incident: Incident) -> Diagnostic:
    device, said = incident.device, re.search(r"GPU ISA (\d+)", " ".join(incident.messages))
    arch = device.arch if device else int(said[1]) if said else 0
    is_sure = incident.error == _ERRORS[0]
    doubt = "this error also follows from launching something that is not a __global__ function"
    return incident.call_diagnostic(
        CAUSE,
        "confirmed" if is_sure else "possible" if device else "likely",
        f"the program has no code for this GPU{f' (sm_{arch})' if arch else ''}",
        notes=["" if is_sure else doubt],
        help=[_rebuild_advice(arch, ""), "`cudadiag inspect FILE` shows what a binary holds"],
    )


def diagnose(incident: Incident) -> Diagnostic | None:
    code, device = incident.call.code if incident.call else None, incident.device
    targets = code.targets if code else ()
    if code and device and targets and not any(architectures.fits(t, device.arch) for t in targets):
        return _with_code(incident, code, device)
    if incident.error in _ERRORS:
        return _by_error_alone(incident)
    return _from_a_library_or_compiler(incident)
