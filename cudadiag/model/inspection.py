"""The GPU code in a file, and whether it runs on a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from cudadiag.model.gpu import Target

FileKind = Literal[
    "executable", "shared-library", "object", "static-library", "fatbin", "cubin", "ptx", "unknown"
]
Fit = Literal["runs", "partly", "cannot-run", "unknown"]
Outcome = Fit | Literal["not-compared", "no-gpu-code", "damaged"]

EXIT_CODES: Mapping[Outcome, int] = {
    "runs": 0, "not-compared": 0, "partly": 1, "cannot-run": 1,
    "unknown": 3, "no-gpu-code": 3, "damaged": 3,
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Module:
    """One fat binary, or a lone cubin or PTX file. The driver picks one image from each.

    `parts` are the modules that -rdc code was linked from. If no linked image fits, the driver
    links those again. `foreign` says that there is also an image of an unknown kind.
    """

    targets: tuple[Target, ...]
    member: str = ""
    foreign: bool = False
    parts: tuple["Module", ...] = ()


@dataclass(frozen=True, slots=True)
class Contents:
    """`line_info` is None if no image was unpacked, and `sampled` if only some were.

    `toolkit` is the newest CUDA version that made any machine code, or 0.
    """

    kind: FileKind
    modules: tuple[Module, ...] = ()
    empty_modules: int = 0
    line_info: Literal["all", "some", "none"] | None = None
    sampled: bool = False
    toolkit: int = 0
    damage: str | None = None

    @property
    def targets(self) -> dict[Target, int]:
        """Each target, machine code first, with the number of modules that hold it."""
        counts: dict[Target, int] = {}
        for module in self.modules:
            for target in {*module.targets, *(t for part in module.parts for t in part.targets)}:
                counts[target] = counts.get(target, 0) + 1
        order = ("sass", "ptx", "lto")
        return {
            t: counts[t]
            for t in sorted(
                counts, key=lambda t: (order.index(t.kind), t.arch, t.suffix, t.ptx_version or ())
            )
        }


@dataclass(frozen=True, slots=True)
class Gpu:
    """A GPU to compare with. One that the user named has no name; an unknown driver is 0."""

    arch: int
    name: str | None = None
    driver_version: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """`fitting` counts modules. `members` are the static library's objects that do not fit."""

    gpu: Gpu
    outcome: Fit
    message: str
    fitting: int
    cause: str | None = None
    uses: tuple[Target, ...] = ()
    members: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    help: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Inspection:
    """`message` says why there is no verdict, if there is none."""

    file: str
    contents: Contents
    outcome: Outcome
    verdicts: tuple[Verdict, ...] = ()
    message: str | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]
