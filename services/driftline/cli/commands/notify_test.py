"""`driftline notify-test`."""

import asyncio
import secrets

import typer

from driftline.cli.options.notifying import NotifyOptions, notify_options
from driftline.cli.options.shared import DEFAULT_DATA, DataDirectory
from driftline.errors import DriftlineError
from driftline.exporter.links import SHIPPED_EXPLORER
from driftline.notify.message import trial_message
from driftline.notify.receivers import DeliveryError


@notify_options
def notify_test(notifying: NotifyOptions, data: DataDirectory = None) -> None:
    """Send a test message to each receiver of --notify, and exit 1 if one does not take it."""
    if not notifying.urls:
        raise DriftlineError("give --notify URL, or set DRIFTLINE_NOTIFY")
    settings = notifying.settings(data or (DEFAULT_DATA if DEFAULT_DATA.is_dir() else None))
    message = trial_message(settings.explorer_url or SHIPPED_EXPLORER, secrets.token_hex(10))
    failed = False
    for receiver in settings.receivers:
        try:
            asyncio.run(receiver.send(message))
            print(f"{receiver.name}: sent")
        except DeliveryError as error:
            print(f"{receiver.name}: {error}")
            failed = True
    if failed:
        raise typer.Exit(1)
