"""The manual's pages, and the listings in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))}


def text(page):
    return PAGES[page].read_text()


def listings(page, language, heading=None):
    """Those of the whole page, or from a heading to the next one of the second level."""
    section = text(page).split(f"# {heading}\n")[1].split("\n## ")[0] if heading else text(page)
    return re.findall(rf"```{language}\n(.*?)```", section, re.S)
