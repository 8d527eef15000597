"""Templates: JSON values whose strings contain `{{ expressions }}`.

A string is split into segments (`scanner`), each expression is parsed by Jinja (`parser`), and its AST is
compiled to closures over JSON values (`compiler`, `closures`), which run on a fuel budget (`evaluation`).
"""

from switchyard.expressions.errors import ExpressionError
from switchyard.expressions.references import Reference, UrlCall
from switchyard.expressions.scanner import has_expression, is_single_expression, split_text
from switchyard.expressions.scope import MISSING, Scope
from switchyard.expressions.template import Template, compile_template

__all__ = [
    "MISSING",
    "ExpressionError",
    "Reference",
    "Scope",
    "Template",
    "UrlCall",
    "compile_template",
    "has_expression",
    "is_single_expression",
    "split_text",
]
