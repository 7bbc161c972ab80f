"""Finds the tags of Jinja that is half typed, and so cannot be parsed."""

import re

STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
# An unclosed tag ends where the next one starts.
JINJA = re.compile(
    r"(?P<ignored>\{\#.*?(?:\#\}|\Z)|\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z))"
    rf"|(?P<open>\{{[{{%])[-+]?(?P<code>(?:{STRING}|(?!\}}\}}(?!\}})|%\}}|\{{[{{%]).)*)(?P<close>[%}}]\}})?",
    re.DOTALL,
)
