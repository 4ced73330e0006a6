"""Where notifications go. A receiver's URL is a secret, so nothing here shows it."""

import asyncio
import base64
import logging
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import Protocol

import httpx
import msgspec
from standardwebhooks import Webhook as Signer

from driftline.errors import DriftlineError
from driftline.network import is_loopback
from driftline.notify.message import Message

TIMEOUT_S = 10.0

_SECRET_PREFIX = "whsec_"


class DeliveryError(DriftlineError):
    pass


class Receiver(Protocol):
    name: str
    """Stands for the URL in logs, metrics and the record of deliveries."""

    async def send(self, message: Message) -> None:
        """Raises DeliveryError."""


def receiver_for(url: str, secret: str | None) -> Receiver:
    """Raises DriftlineError if the URL names no receiver."""
    url = url.strip()
    scheme, separator, _ = url.lower().partition("://")
    if not separator or not scheme.isalnum():
        raise DriftlineError("--notify takes a URL, such as https://host/path or slack://TOKEN/CHANNEL")
    digest = sha256(url.encode(errors="replace")).hexdigest()[:6]
    return Webhook(url, digest, secret) if scheme in ("http", "https") else Apprised(url, scheme, digest)


class Webhook:
    """Signed as standardwebhooks.com specifies."""

    def __init__(self, url: str, digest: str, secret: str | None) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if not self._url.host or not 0 < (self._url.port or 1) < 65536:
            raise DriftlineError("an http(s) URL of --notify has no valid host and port")
        self.name = f"{self._url.host}-{digest}"
        self._signer = None if secret is None else Signer(_key(secret))
        self._tls = httpx.create_ssl_context()

    async def send(self, message: Message) -> None:
        body, now = msgspec.json.encode(message), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
        }
        if self._signer is not None:
            headers["webhook-signature"] = self._signer.sign(message.id, now, body.decode())
        try:
            async with (
                asyncio.timeout(TIMEOUT_S),
                httpx.AsyncClient(
                    verify=self._tls, timeout=None, trust_env=not is_loopback(self._url.host)
                ) as client,
                client.stream("POST", self._url, content=body, headers=headers) as reply,
            ):
                status = reply.status_code
        except TimeoutError:
            raise DeliveryError(f"it did not answer within {TIMEOUT_S:g} s") from None
        except httpx.HTTPError as error:
            raise DeliveryError(f"it cannot be reached: {str(error) or type(error).__name__}") from None
        if not httpx.codes.is_success(status):
            raise DeliveryError(f"it answered {status}")


def _key(secret: str) -> bytes:
    secret = secret.strip()
    try:
        is_encoded = secret.startswith(_SECRET_PREFIX)
        key = base64.b64decode(secret.removeprefix(_SECRET_PREFIX) + "==") if is_encoded else secret.encode()
    except ValueError:
        key = b""
    if not key:
        raise DriftlineError(f"--notify-secret is empty, or is not base64 after {_SECRET_PREFIX}")
    return key


class Apprised:
    def __init__(self, url: str, scheme: str, digest: str) -> None:
        import apprise  # Slow to load, and most servers never need it.

        # Its warnings quote parts of the URL.
        logging.getLogger(apprise.LOGGER_NAME).propagate = False
        self.name = f"{scheme}-{digest}"
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise DriftlineError(
                f"Apprise cannot use the {scheme}:// URL of --notify: its manual gives each service's form"
            )

    async def send(self, message: Message) -> None:
        level = "failure" if message.severity == "critical" else "warning"
        body, form = message.text, "text"
        if self._apprise[0].resolve_format(form) == "markdown":
            # Apprise would escape the links' punctuation. They are the only ones, since the rest is inert.
            body, form = re.sub(r"https?://\S+", r"<\g<0>>", body).replace("\n", "  \n"), "markdown"
        result = await asyncio.to_thread(
            self._apprise.notify, body, message.title, level, form, timeout=3 * TIMEOUT_S
        )
        if not result:
            raise DeliveryError("its service could not be reached, or refused the message")
