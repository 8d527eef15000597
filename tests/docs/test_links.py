"""Every link between pages leads to a file, and to a heading in it."""

import re

import pytest

from tests.docs.pages import DOCS, FENCE, ROOT, get_page_name

PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *(ROOT / "examples").rglob("*.md")])


def read_prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def list_links(page):
    """Yield the file and the anchor of each link within the project."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)$", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_resolve(page):
    broken = [
        f"{get_page_name(file)}#{anchor}"
        for file, anchor in list_links(page)
        if not file.exists() or (anchor and anchor not in list_anchors(file))
    ]

    assert broken == []


def test_readme_links_to_every_page():
    linked = {file for file, _ in list_links(ROOT / "README.md")}

    assert [get_page_name(page) for page in DOCS.rglob("*.md") if page not in linked] == []
