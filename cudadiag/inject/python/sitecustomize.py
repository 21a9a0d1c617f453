"""Runs at the start of every Python under `cudadiag run`, which need not have cudadiag installed.

It turns memory pools off, since an overflow inside a pool is invisible, and tells the tracer which
test is running. It must work on Python 3.8, and must never make a correct program fail.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A program that names one of these depends on its framework's pool.
_NEEDS_POOL = {
    "PyTorch": (
        r"CUDAGraph|cuda\.graph\b|graphed_callables|reduce-overhead|max-autotune[\"']"
        r"|cudagraphs|memory_(allocated|reserved|cached|stats|snapshot|summary)|cuda\.memory\b"
        r"|MemPool|memory_fraction|PluggableAllocator|caching_allocator|torch\.multiprocessing"
        r"|share_memory|_share_cuda_|import multiprocessing|from multiprocessing"
        # Without the pool, running out of memory raises another exception, with another text.
        r"|OutOfMemoryError|CUDA out of memory|(executable|scale)_batch_size"
    ),
    "CuPy": (
        r"begin_capture|memory_pool|MemoryPool|MemoryHook|_allocator|\.mem\.size|OutOfMemoryError"
    ),
    "JAX": r"memory_stats|memory_profile",
    "TensorFlow": r"get_memory_info|memory_stats|memory_limit",
}
_kept_alive: list[Any] = []


def _report_pool(framework: str, reason: str) -> None:
    line = f"{framework}\t{reason}\n"
    with open(os.path.join(os.environ["CUDADIAG_TRACE_DIR"], "pools"), "a") as notes:
        notes.write(line)


def _user_sources() -> list[str]:
    library = os.path.dirname(os.__file__)
    files = {vars(module).get("__file__") for module in list(sys.modules.values())
             if type(module) is type(sys)} - {__file__}  # fmt: skip
    sources = list(getattr(sys, "orig_argv", []))
    for file in files:
        is_source = isinstance(file, str) and file.endswith(".py") and os.path.isfile(file)
        if file and is_source and "-packages" not in file and not file.startswith(library):
            with open(file, errors="replace") as source:
                sources += [line for line in source if not line.lstrip().startswith("#")]
    return sources


def _may_turn_off(framework: str, own_setting: str = "") -> bool:
    import re

    if os.environ.get("CUDADIAG_POOLS") != "off":
        reason = "it was asked to"
    elif own_setting in os.environ:
        reason = f"{own_setting} is set"
    else:
        used = re.search(_NEEDS_POOL[framework], "\n".join(_user_sources()))
        reason = f"the program uses `{used[0]}`, which needs it" if used else ""
    if reason:
        _report_pool(framework, reason)
    return not reason


def _quietly(action: Callable[..., Any], *arguments: Any) -> None:
    try:
        action(*arguments)
    except Exception:  # whatever went wrong, the program must not see it
        if os.environ.get("CUDADIAG_DEBUG"):
            raise


def _on_torch_cuda(cuda: Any) -> None:
    def turn_off() -> None:
        if "PYTORCH_NO_CUDA_MEMORY_CACHING" in os.environ or not _may_turn_off("PyTorch"):
            return
        # The public caching_allocator_enable does nothing until this queue has been run.
        enable = getattr(sys.modules["torch"]._C, "_cuda_cudaCachingAllocator_enable", None)
        if enable is None or cuda.get_allocator_backend() != "native":
            _report_pool("PyTorch", "this version or allocator has no safe switch for it")
            return
        enable(False)
        _restore_before_capture(cuda, enable)

    cuda._lazy_call(lambda: _quietly(turn_off))


def _restore_before_capture(cuda: Any, enable: Callable[[bool], None]) -> None:
    """A library may capture a graph too, and during a capture cudaMalloc and cudaFree fail."""
    graph = cuda.CUDAGraph
    begin = graph.capture_begin

    def restore() -> None:
        import gc

        graph.capture_begin = begin
        enable(True)
        # A tensor made without the pool would be given to cudaFree when its last user lets go.
        tensor = sys.modules["torch"].Tensor
        _kept_alive.extend(item for item in gc.get_objects() if issubclass(type(item), tensor))
        _report_pool("PyTorch", "a CUDA graph was captured, and from then on it was needed")

    def capture_begin(*arguments: Any, **keywords: Any) -> Any:
        _quietly(restore)
        return begin(*arguments, **keywords)

    graph.capture_begin = capture_begin


def _on_cupy(cupy: Any) -> None:
    if _may_turn_off("CuPy"):
        cupy.cuda.set_allocator(None)


def _set_variable(framework: str, name: str, value: str) -> Callable[[Any], None]:
    def action(_module: Any) -> None:
        if os.environ.get(name) != value and _may_turn_off(framework, name):
            os.environ[name] = value

    return action


def _on_pytest_runner(runner: Any) -> None:
    import ctypes

    set_test = ctypes.CDLL(None).cudadiag_set_test
    update = runner._update_current_test_var

    def update_and_tell(item: Any, when: Any) -> Any:
        set_test(item.nodeid.encode(errors="replace") if when else b"")
        return update(item, when)

    runner._update_current_test_var = update_and_tell


_AFTER_IMPORT: dict[str, Callable[[Any], None]] = {
    "torch.cuda": _on_torch_cuda,
    "cupy": _on_cupy,
    "jax": _set_variable("JAX", "XLA_PYTHON_CLIENT_ALLOCATOR", "platform"),
    "tensorflow": _set_variable("TensorFlow", "TF_GPU_ALLOCATOR", "cuda_malloc"),
    "_pytest.runner": _on_pytest_runner,
}


class _ImportWatcher:
    """Lets the other finders find a module, and acts once that module has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _AFTER_IMPORT:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        found = (getattr(f, "find_spec", lambda *_: None)(name, path, target) for f in others)
        spec = next(filter(None, found), None)
        loader: Any = spec and spec.loader
        execute = getattr(loader, "exec_module", None)
        if execute is None or not hasattr(loader, "__dict__") or isinstance(loader, type):
            return spec

        def execute_then_act(module: Any) -> None:
            execute(module)
            # One loader may serve many modules.
            if module.__name__ == name and name in _AFTER_IMPORT:
                _quietly(_AFTER_IMPORT.pop(name), module)

        loader.exec_module = execute_then_act
        return spec


def _run_the_users_own() -> None:
    """Takes this folder off the path, and imports the sitecustomize that it was hiding."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)
        sys.modules["_cudadiag_hook"] = this_module


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _ImportWatcher())
    _run_the_users_own()
