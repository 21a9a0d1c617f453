"""One module an output format, each with `render(report) -> str`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cudadiag.model.report import Report

FORMATS = ("text", "json", "sarif", "junit", "github", "html")


def render(report: "Report", format_name: str) -> str:
    rendered: str = import_module(f"{__name__}.{format_name}").render(report)
    return rendered
