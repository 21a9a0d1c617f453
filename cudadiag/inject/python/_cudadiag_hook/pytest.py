"""Tells the tracer which test is running."""

from __future__ import annotations

from . import tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def on_import(runner: Any) -> None:
    update = runner._update_current_test_var

    def update_and_tell(item: Any, when: Any) -> Any:
        tracer.call("set_test", item.nodeid.encode(errors="replace") if when else b"")
        return update(item, when)

    runner._update_current_test_var = update_and_tell
