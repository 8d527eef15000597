"""The files that are generated from the code. `python -m scripts.generate_files` rewrites them."""

import json
from pathlib import Path

from scripts import reference_pages
from switchyard.api.app import create_app

ROOT = Path(__file__).parents[1]


def render_openapi():
    return json.dumps(create_app(None).openapi(), indent=2, ensure_ascii=False) + "\n"


# Each file, with the function that returns its text.
GENERATED = {
    "openapi/openapi.json": render_openapi,
    "docs/reference/commands.md": reference_pages.render_commands,
    "docs/reference/node-types.md": reference_pages.render_node_types,
    "docs/reference/settings.md": reference_pages.render_settings,
}

if __name__ == "__main__":
    for path, render in GENERATED.items():
        (ROOT / path).write_text(render(), encoding="utf-8")
