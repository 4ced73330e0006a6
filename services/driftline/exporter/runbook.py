"""docs/runbook.md as a web page, so that a page's runbook link works wherever driftline runs."""

import re
from functools import cache

from markdown_it import MarkdownIt

from driftline.assets import asset_path

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>driftline runbook</title>
<style>
body { font: 16px/1.55 system-ui, sans-serif; max-width: 46rem; margin: 2rem auto 70vh; padding: 0 1rem }
h2 { margin-top: 2.5rem; padding-top: 1rem; border-top: 1px solid #8884; overflow-wrap: anywhere }
code { font-size: .9em; overflow-wrap: anywhere }
pre { padding: .75rem; background: #8882; overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: .3rem .8rem .3rem 0; text-align: left; vertical-align: top; border-top: 1px solid #8884 }
</style>
"""


@cache
def runbook_html() -> str:
    text = asset_path("docs/runbook.md").read_text(encoding="utf-8")
    # The manual's other pages are not served, so links to them become their names.
    text = re.sub(r"\[([^]]+)\]\(([\w-]+\.md)[^)]*\)", r"\1 (`docs/\2`)", text)
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(text)
    return _HEAD + re.sub(r"<h2>(\w+)</h2>", lambda h: f'<h2 id="{h[1].lower()}">{h[1]}</h2>', body)
