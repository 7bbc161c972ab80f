"""Quotes for a value's text, where a reader could take it for another value."""

from dbtmagic.results.texts import NULL


def quoted_if_ambiguous(text: str) -> str:
    """Quote text that would otherwise pass for NULL, for nothing, or for other text."""
    is_plain = text and text.isprintable() and text == text.strip() and text.upper() != NULL
    return text if is_plain else repr(text)
