"""What a line of source code shows about a call."""

import re

_STRING = r""" "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' """
# A `//` after a name or a bracket is Python's division, unless a sentence follows.
_COMMENT = r"""
    /\*(?s:.*?)(?:\*/|\Z) | \#(?!\w).* | (?:^|(?<=[;{},]))[ \t]*//.*
  | //(?=[ ]*[A-Za-z]+:?[ ]+(?!if\b|for\b|else\b|and\b|or\b)[A-Za-z]|[ ]*\w+[ ]*=[^=]).*
"""
_STRING_OR_COMMENT = re.compile(f"({_STRING})|{_COMMENT}", re.MULTILINE | re.VERBOSE)


def without_comments(code: str) -> str:
    """For C++ and Python alike."""
    return _STRING_OR_COMMENT.sub(lambda part: part[1] or "\n" * part[0].count("\n"), code)


def _bare(code: str) -> str:
    """With neither comments nor the text of strings."""
    return _STRING_OR_COMMENT.sub(lambda part: '""' if part[1] else "", code)


def call_arguments(code: str, function: str) -> list[str]:
    """The argument expressions of the call to `function`, if the code holds the whole call."""
    code = without_comments(code)
    match = re.search(rf"\b{re.escape(function)}\s*\(", code) if function else None
    arguments, depth = [""], 0
    for letter in code[match.end() :] if match else "":
        depth += (letter in "([{") - (letter in ")]}")
        if depth < 0:
            return [" ".join(argument.split()) for argument in arguments]
        if letter == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += letter
    return []


def ignores_result(code: str, function: str) -> bool:
    """Whether the call is a statement of its own, so that nobody sees what it returns."""
    code = _bare(code)
    return (
        bool(function and re.search(rf"(^|[;{{)]|\belse)\s*{re.escape(function)}\s*\(", code))
        and "(void)" not in code
    )


def examines_result(code: str, function: str) -> bool:
    """Whether the program itself looks at the call's result, and not only a checking macro."""
    name, code = re.escape(function), _bare(code)
    before = r"(\b(if|while|switch)\s*\((.*[=(!&|])?|=|\breturn|\(void\))\s*"
    return bool(
        function and re.search(rf"{before}(\w+\.)*{name}\s*\(|{name}\s*\(.*\)\s*[=!]=", code)
    )


def tests_result(code: str, function: str) -> bool:
    """Whether it also acts on the result there and then, and does not just store it."""
    is_tested = re.search(r"\b(if|while|switch|assert|(EXPECT|ASSERT)_\w+)\b|[=!]=", _bare(code))
    return bool(is_tested) and not ignores_result(code, function)
