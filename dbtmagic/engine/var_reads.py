"""Which vars a project can read, told from its text. In doubt the answer is all of them."""

import re
from collections.abc import Iterable

# The word `var`, with the name that it is called with if that is written out; or another way to the vars.
_VAR = re.compile(
    r"""\bvar\b(?:\(\s*(?:'([\w.-]+)'|"([\w.-]+)")\s*[,)])?|cli_vars|\.vars\b|invocation_args_dict"""
)


def vars_read(texts: Iterable[str]) -> set[str] | None:
    """The names that `texts` give to `var`, or `None` if they may read any."""
    names = {
        single or double
        for text in texts
        if "var" in text or "invocation_args_dict" in text
        for single, double in _VAR.findall(text)
    }
    return None if "" in names else names
