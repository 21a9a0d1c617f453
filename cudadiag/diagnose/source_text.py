"""What a line of source code shows about a call."""

import re


def call_arguments(code: str, function: str) -> list[str]:
    """The argument expressions of the call to `function`, if the code holds the whole call."""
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
    return (
        bool(function and re.search(rf"(^|[;{{)]|\belse)\s*{re.escape(function)}\s*\(", code))
        and "(void)" not in code
    )


def examines_result(code: str, function: str) -> bool:
    """Whether the program itself looks at the call's result, and not only a checking macro."""
    name = re.escape(function)
    before = r"(\b(if|while|switch)\s*\((.*[=(!&|])?|=|\breturn|\(void\))\s*"
    return bool(
        function and re.search(rf"{before}(\w+\.)*{name}\s*\(|{name}\s*\(.*\)\s*[=!]=", code)
    )
