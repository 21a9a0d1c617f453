"""Makes text from the program safe to show."""

import re

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# The first letter of what a CI runner obeys in a log. Wrapping can put any word first on a line.
_RUNNER_COMMAND = re.compile(
    r"#(?=#(?:vso|teamcity)?\[)|(?<!\S):(?=:(?:error|warning|notice|debug|echo|(?:end)?group"
    r"|(?:add|remove|set|save|stop|internal)-[\w-]+)(?:\s|::|$))",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    """One line that cannot move the cursor, change colours, reorder text or command a runner."""
    return _RUNNER_COMMAND.sub(r"\g<0> ", _UNSAFE.sub("\ufffd", text).expandtabs(4))
