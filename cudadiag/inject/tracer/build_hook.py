"""Puts the compiled tracer into the wheel. Where it cannot be built, the wheel goes without."""

import os
import runpy
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TracerHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "cudadiag", "inject", "tracer")
        build = runpy.run_path(str(folder / "build.py"))
        library = folder / build["LIBRARY_NAME"]
        library.unlink(missing_ok=True)
        try:
            build["compile_tracer"](library)
        except build["BuildError"] as error:
            self.app.display_warning(f"cudadiag is being built without its tracer: {error}")
            return
        native = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{os.environ.get('CUDADIAG_WHEEL_PLATFORM', native)}"
        build_data["pure_python"] = False
        build_data["artifacts"].append(f"/cudadiag/inject/tracer/{library.name}")
