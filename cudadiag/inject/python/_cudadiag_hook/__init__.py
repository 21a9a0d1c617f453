"""Acts on each framework as the program imports it. One file here is about one framework."""

from __future__ import annotations

import sys

from .notes import attempt
from .threads import answer_signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The module to wait for, the file that then acts on it, and the framework whose pool is at stake.
_STEPS = {
    "torch.cuda": ("pytorch", "PyTorch"),
    "torch.distributed.distributed_c10d": ("process_group", ""),
    "cupy": ("cupy", "CuPy"),
    "jax": ("jax", "JAX"),
    "tensorflow": ("tensorflow", "TensorFlow"),
    "_pytest.runner": ("pytest", ""),
}


def _act_on(module: Any) -> None:
    file, framework = _STEPS.pop(module.__name__)

    def step() -> None:
        __import__(f"{__name__}.{file}", fromlist=["on_import"]).on_import(module)

    attempt(step, f"follow {file}", pool_of=framework)


class _ImportWatcher:
    """Lets the other finders find a module, and acts once that module has run."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _STEPS:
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
            if module.__name__ == name and name in _STEPS:
                _act_on(module)

        loader.exec_module = execute_then_act
        return spec


def start() -> None:
    attempt(answer_signal, "prepare to show the Python threads")
    sys.meta_path.insert(0, _ImportWatcher())
