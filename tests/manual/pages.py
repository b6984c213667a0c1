"""The manual's pages, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent
PAGES = {"README.md": ROOT / "README.md", "data/README.md": ROOT / "data" / "README.md"} | {
    path.name: path for path in sorted((ROOT / "docs").glob("*.md"))
}


def page(name):
    return PAGES[name].read_text(encoding="utf-8")


def snippets(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


def snippet(name, language):
    return snippets(name, language)[0]
