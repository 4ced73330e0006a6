"""The page's HTML: served with links to its files, or as a report with those files inside it."""

import base64
import hashlib
import json
import re
from collections.abc import Callable
from functools import cache
from html import escape
from pathlib import Path, PurePosixPath
from string import Template

from driftline.observer.state import KINDS

STATIC = Path(__file__).parent / "static"

# Not left to `mimetypes`, whose answer for .js depends on the machine.
MEDIA_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}

_LIBRARIES = {
    "preact": "vendor/preact/preact.mjs",
    "preact/hooks": "vendor/preact/hooks.mjs",
    "htm": "vendor/htm/htm.mjs",
}
_CLASSIC_SCRIPTS = ("vendor/uplot/uPlot.iife.min.js", "vendor/diff/diff.min.js")
_OWN_STYLES = ("theme", "base", "controls", "labels", "runs", "run", "plots", "turns", "fleet")
_STYLES = ("vendor/uplot/uPlot.min.css", *(f"css/{name}.css" for name in _OWN_STYLES))
_FONT = "vendor/inter/inter-latin-wght-normal.woff2"
_LOCKED = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
_SIBLING_IMPORT = re.compile(r'( from ")\./')

_SHELL = Template("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta name="referrer" content="same-origin">
$head
</head>
<body>
$body
</body>
</html>
""")


@cache
def static_files() -> dict[str, bytes]:
    """All that /static serves, by path."""
    paths = sorted(path for path in STATIC.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(STATIC).as_posix(): path.read_bytes() for path in paths}


@cache
def live_page() -> tuple[str, str]:
    """The HTML and its Content-Security-Policy. Every URL is relative, so it works under a path prefix."""
    import_map = json.dumps({"imports": {name: f"./static/{path}" for name, path in _LIBRARIES.items()}})
    preloaded = [*_LIBRARIES.values(), *_modules(without="report.js")]
    head = [
        "<title>driftline</title>",
        *_links(lambda path: f"static/{path}", ""),
        f'<script type="importmap">{import_map}</script>',
        *(f'<link rel="modulepreload" href="static/{path}">' for path in preloaded),
        '<script type="module" src="static/js/live.js"></script>',
    ]
    body = '<div id="app"><noscript>The explorer needs JavaScript.</noscript></div>'
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    policy = (
        f"{_LOCKED}; script-src 'self' 'sha256-{digest}'; style-src 'self'; font-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-ancestors 'none'"
    )
    return _SHELL.substitute(head="\n".join(head), body=body), policy


def standalone_page(title: str, body: str) -> str:
    """`title` and `body` are HTML. The page can load nothing from the network."""
    # What a run says cannot hold the hash of itself, so this is as good as random, and repeatable.
    nonce = hashlib.sha256(f"{title}{body}".encode()).hexdigest()[:32]
    imports = {name: _embedded(path) for name, path in _LIBRARIES.items()}
    imports |= {path: _embedded(path) for path in _modules(without="live.js")}
    policy = (
        f"{_LOCKED}; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; font-src data:; img-src data:"
    )
    licences = "\n\n".join(
        f"{path.parent.name}\n\n{path.read_text('utf-8')}" for path in sorted(STATIC.glob("vendor/*/LICENSE"))
    )
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<title>{title}</title>",
        *_links(_embedded, f' nonce="{nonce}"'),
        f'<script type="importmap" nonce="{nonce}">{json.dumps({"imports": imports})}</script>',
        f'<script type="module" nonce="{nonce}">import "js/report.js";</script>',
    ]
    notice = f"<!-- The libraries in this file, and their licences.\n\n{licences.replace('-->', '')}\n-->"
    return _SHELL.substitute(head="\n".join(head), body=f"{body}\n{notice}")


def _modules(without: str) -> list[str]:
    return [path for path in static_files() if path.startswith("js/") and path != f"js/{without}"]


def _links(url: Callable[[str], str], attributes: str) -> list[str]:
    kinds = json.dumps({kind: [detector.title, detector.help] for kind, detector in KINDS.items()})
    return [
        f'<meta name="kinds" content="{escape(kinds)}">',
        f'<link rel="icon" href="{url("icon.svg")}">',
        *(f'<link rel="stylesheet"{attributes} href="{url(path)}">' for path in _STYLES),
        *(f'<script defer{attributes} src="{url(path)}"></script>' for path in _CLASSIC_SCRIPTS),
    ]


def _embedded(path: str) -> str:
    content = static_files()[path]
    if path.startswith("js/"):
        # A module inside a data URL has no siblings, so it finds them through the import map.
        content = _SIBLING_IMPORT.sub(r"\1js/", content.decode()).encode()
    elif path.startswith("css/"):
        content = content.replace(f"../{_FONT}".encode(), _embedded(_FONT).encode())
    return f"data:{MEDIA_TYPES[PurePosixPath(path).suffix]};base64,{base64.b64encode(content).decode()}"
