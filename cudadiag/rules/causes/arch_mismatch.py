import re

from cudadiag.facts import architectures
from cudadiag.facts.frames import base_name, is_library_module
from cudadiag.model.report import Diagnostic
from cudadiag.rules.incident import Incident
from cudadiag.rules.notices import quoted_note, status_of

CAUSE = "arch-mismatch"

_ERRORS = ("cudaErrorNoKernelImageForDevice", "cudaErrorInvalidDeviceFunction")


def _rebuild_advice(arch: int, file: str) -> list[str]:
    settings = architectures.build_settings(arch)
    if is_library_module(file):
        return [
            f"install a build of this library that supports sm_{arch}; an extension is rebuilt with"
            f" `{settings['PyTorch']}`"
        ]
    return [f"add `{settings['nvcc']}` to nvcc's flags, or give CMake `{settings['CMake']}`"]


def _from_a_library_or_compiler(incident: Incident) -> Diagnostic | None:
    if incident.is_notice("old-compiler"):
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
    if status is None or status.causes != (CAUSE,):
        return None
    message = f"{status.name}: {status.meaning}"
    return incident.diagnostic(CAUSE, "likely", message, help=[status.next_step])


def diagnose(incident: Incident) -> Diagnostic | None:
    code, device = incident.call.code if incident.call else None, incident.device
    if (
        code
        and code.targets
        and device
        and not any(architectures.fits(t, device.arch) for t in code.targets)
    ):
        owner = f"`{base_name(code.file)}`" if code.file else "the loaded module"
        held = architectures.describe(code.targets)
        has_ptx = any(target.kind == "ptx" for target in code.targets)
        return incident.diagnostic(
            CAUSE,
            "confirmed",
            f"{incident.kernel_name if incident.kernel else owner} is built for {held}, but this"
            f" GPU needs sm_{device.arch}",
            labels=[
                incident.label(
                    "launch" if incident.kernel else "call",
                    incident.site,
                    "this fails, so the kernel never runs",
                )
            ],
            notes=[
                f"{owner} holds it; the GPU is {device.name} (sm_{device.arch})",
                (
                    "PTX is compiled only for its own or a later architecture, and with a suffix"
                    " only for that one"
                    if has_ptx
                    else (
                        "machine code runs only within its own major version, and there is no PTX"
                        " to compile"
                    )
                ),
            ],
            help=_rebuild_advice(device.arch, code.file),
        )
    if incident.error not in _ERRORS:
        return _from_a_library_or_compiler(incident)
    said = re.search(r"GPU ISA (\d+)", " ".join(incident.messages))
    arch = device.arch if device else int(said[1]) if said else 0
    is_sure = incident.error == _ERRORS[0]
    return incident.call_diagnostic(
        CAUSE,
        "confirmed" if is_sure else "possible" if device else "likely",
        f"the program has no code for this GPU{f' (sm_{arch})' if arch else ''}",
        notes=[
            ""
            if is_sure
            else (
                "this error also follows from launching something that is not a __global__ function"
            )
        ],
        help=[
            *(
                _rebuild_advice(arch, "")
                if arch
                else [
                    "rebuild for this GPU, as with `-arch=native`, or install a build that"
                    " supports it"
                ]
            ),
            "`cudadiag inspect FILE` shows what a binary holds",
        ],
    )
