"""The Jinja environment and its filters."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from switchyard.console import assets, highlighting, json_viewer, template_filters
from switchyard.nodes.awaited import get_awaited
from switchyard.values import formatting
from switchyard.values.json import decode, to_text


@cache
def get_template_environment() -> Environment:
    environment = Environment(
        # The shared templates provide the controls of schema-generated forms.
        loader=ChoiceLoader([PackageLoader("switchyard.console"), PackageLoader("switchyard.web")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["static_url"] = assets.STATIC_URL
    environment.filters.update(
        as_text=to_text,
        awaited=get_awaited,
        decode=decode,
        highlight=highlighting.highlight_code,
        json_preview=json_viewer.preview_json,
        shorten=formatting.truncate_text,
        format_count=formatting.format_count,
        format_label=template_filters.format_label,
        format_duration=template_filters.format_duration,
        display_status=template_filters.get_display_status,
        error_summary=json_viewer.decode_error_summary,
        short_id=template_filters.shorten_id,
        format_timestamp=template_filters.format_timestamp,
        format_number=template_filters.format_number,
        format_relative_time=template_filters.format_relative_time,
        format_sentence=template_filters.format_sentence,
        format_size=template_filters.format_size,
        format_inline_code=template_filters.format_inline_code,
    )
    return environment
