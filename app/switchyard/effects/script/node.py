"""The `script` node."""

import keyword
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from switchyard.effects.script.syntax import find_script_problems
from switchyard.nodes.base import Context, FieldMarker, NodeConfig, node_type
from switchyard.nodes.outcomes import EffectRequest
from switchyard.values.json import Json
from switchyard.values.validation_issues import ValidationIssue


def _validate_identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError("an input name must be a Python identifier and not a keyword")
    return name


class ScriptConfig(NodeConfig):
    code: Annotated[str, FieldMarker.VERBATIM] = Field(description="Python. It is never a template.")
    inputs: dict[Annotated[str, AfterValidator(_validate_identifier)], Any] = Field(
        {}, description="The script's initial variables."
    )

    @classmethod
    def find_publish_problems(cls, raw_config: Mapping[str, Json]) -> Iterator[ValidationIssue]:
        if isinstance(code := raw_config.get("code"), str):
            for message in find_script_problems(code):
                yield ValidationIssue(("code",), message)


@node_type("script", ScriptConfig, ports=("success", "timeout"), supports_retry=True, icon="code")
def script(config: ScriptConfig, context: Context) -> EffectRequest:
    """Runs Python in a sandbox with no files or network. Its output is the last expression, or the
    value of a top-level `return`."""
    return EffectRequest("script", "", {"code": config.code, "inputs": config.inputs})
