"""Finds topics/, dashboards/ and deploy/, which a wheel carries and a checkout keeps at its top."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def asset_path(name: str) -> Path:
    packaged = _PACKAGE / "_assets"
    return (packaged if packaged.is_dir() else _PACKAGE.parent.parent) / name
