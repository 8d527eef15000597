"""Syntax highlighting of JSON, YAML and diffs with Pygments."""

from typing import Final, Literal

from markupsafe import Markup, escape

# Pygments takes about 1 ms per kilobyte, so longer text is not highlighted.
_MAX_HIGHLIGHTED_CHARACTERS: Final = 2**16


def highlight_code(text: str, language: Literal["json", "yaml", "diff"]) -> Markup:
    """Return `text` as HTML for a `pre` element."""
    if len(text) > _MAX_HIGHLIGHTED_CHARACTERS:
        return escape(text)
    # Lazy import: a service whose console is never opened does not load these modules.
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    return Markup(highlight(text, get_lexer_by_name(language), HtmlFormatter(nowrap=True)).rstrip("\n"))
