"""The options of notifications."""

import contextlib
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from driftline.cli.options.declaring import option_group, panel
from driftline.cli.output.terminal import warn
from driftline.errors import DriftlineError
from driftline.exporter.links import Links
from driftline.notify.notifier import NotifySettings
from driftline.notify.receivers import receiver_for

SECRET_FILE = "notify.secret"


@dataclass(frozen=True)
class NotifyOptions:
    urls: tuple[str, ...] = field(repr=False)
    secret: str | None = field(repr=False)
    warnings: bool
    explorer_url: str | None

    def settings(self, data: Path | None) -> NotifySettings:
        """`data` is the embedded log's directory, where a secret is kept if none was given."""
        secret = self.secret
        if secret is None and any(url.lower().startswith(("http://", "https://")) for url in self.urls):
            if data is None:
                warn("webhooks go unsigned until DRIFTLINE_NOTIFY_SECRET is set")
            else:
                secret = _kept_secret(data / SECRET_FILE)
                warn(f"webhooks are signed with the secret in {data / SECRET_FILE}")
        receivers = tuple(receiver_for(url, secret) for url in self.urls)
        return NotifySettings(receivers, self.warnings, self.explorer_url)


def _kept_secret(path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (
            contextlib.suppress(FileExistsError),
            os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file,
        ):
            file.write(f"whsec_{secrets.token_hex(24)}\n")
        return path.read_text()
    except OSError as error:
        raise DriftlineError(f"cannot keep the webhooks' secret in {path}: {error.strerror}") from None


_notify_option = panel("Notifications")


def _notifying(
    notify: Annotated[
        list[str] | None,
        _notify_option("--notify", "A webhook or an Apprise URL for findings. Repeatable.", metavar="URL"),
    ] = None,
    notify_secret: Annotated[
        str | None, _notify_option("--notify-secret", "Signs webhooks. Prefer the variable.")
    ] = None,
    notify_warnings: Annotated[
        bool, _notify_option("--notify-warnings", "Send warnings as well as critical findings.")
    ] = False,
    explorer_url: Annotated[
        str | None,
        _notify_option("--explorer-url", "Where people reach the explorer, for links.", metavar="URL"),
    ] = None,
) -> NotifyOptions:
    urls = tuple(dict.fromkeys(url.strip() for url in notify or ()))
    return NotifyOptions(urls, notify_secret, notify_warnings, explorer_url and Links(explorer_url).explorer)


notify_options = option_group("notifying", _notifying)
