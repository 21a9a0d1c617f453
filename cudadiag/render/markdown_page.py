"""A cause's Markdown page as terminal text: prose is wrapped, and code is left whole to copy."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from cudadiag.render.layout import Layout, Style

_DIFF_STYLES: dict[str, Style] = {"+": "good", "-": "bad"}


def _prose(node: SyntaxTreeNode) -> str:
    if node.type == "code_inline":
        return f"`{node.content}`"
    if node.type.endswith("break"):
        return " "
    text = "".join(map(_prose, node.children)) if node.children else node.content
    return f"{text} ({node.attrs['href']})" if node.type == "link" else text


def _code(node: SyntaxTreeNode, layout: Layout) -> Iterator[str]:
    is_diff = node.type == "fence" and node.info == "diff"
    for line in node.content.splitlines():
        style = _DIFF_STYLES.get(line[:1]) if is_diff else "code"
        yield f"  {layout.styled(line, style)}".rstrip()


def _list(node: SyntaxTreeNode, layout: Layout) -> Iterator[str]:
    for number, item in enumerate(node.children, 1):
        mark = f"  {number}. " if node.type == "ordered_list" else "  - "
        inner = layout._replace(width=layout.width - len(mark))
        for index, line in enumerate(ln for child in item.children for ln in _block(child, inner)):
            yield (" " * len(mark) if index else mark) + line


def _block(node: SyntaxTreeNode, layout: Layout) -> Iterator[str]:
    if node.type in ("fence", "code_block"):
        yield from _code(node, layout)
    elif node.type.endswith("_list"):
        yield from _list(node, layout)
    elif node.type == "table":
        for row in node.children[-1].children:
            yield from layout.wrap(": ".join(map(_prose, row.children)), "  - ")
    else:
        yield from layout.wrap(_prose(node), style="bold" if node.type == "heading" else None)


def lines(markdown: str, layout: Layout) -> Iterator[str]:
    # With HTML off, a template's <T> is text.
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(markdown)
    for node in SyntaxTreeNode(tokens).children:
        yield ""
        yield from _block(node, layout)
