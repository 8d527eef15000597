"""The pages of the manual, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def get_page_name(page):
    return str(page.relative_to(ROOT))


def list_code_blocks(page, language):
    return [
        code
        for block_language, code in FENCE.findall(page.read_text(encoding="utf-8"))
        if block_language == language
    ]


def save_files(page, directory):
    """Each YAML block starts with its file's name, as a comment."""
    for code in list_code_blocks(page, "yaml"):
        path = directory / re.match(r"# (\S+\.yaml)\n", code)[1]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code, encoding="utf-8")
