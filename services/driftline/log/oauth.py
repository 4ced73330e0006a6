"""Tokens for SASL's OAUTHBEARER. Kafka asks for one with each new connection."""

import time
from functools import cache

import httpx
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import AuthenticationFailedError

from driftline.log.settings import KafkaSettings
from driftline.network import is_loopback

_TIMEOUT_S = 10.0


class TokenError(AuthenticationFailedError):  # type: ignore[misc]
    """One of aiokafka's own kind, since any other would end the task that connects."""


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self.failure: str | None = None
        """Why the last one could not be had. aiokafka reports only that it could not connect."""
        self._token = ""
        self._renew_at = float("-inf")

    def extensions(self) -> dict[str, str]:
        return dict(each.split("=", 1) for each in self._settings.oauth_extensions)

    async def token(self) -> str:
        self.failure = None
        try:
            return await self._current()
        except TokenError as error:
            self.failure = error.args[0]
            raise

    async def _current(self) -> str:
        if (path := self._settings.token_file) is not None:
            try:
                return path.read_text("utf-8-sig").strip()
            except (OSError, UnicodeError) as error:
                raise TokenError(f"cannot read the token in {path}: {error}") from None
        if time.monotonic() >= self._renew_at:
            await self._renew()
        return self._token

    async def _renew(self) -> None:
        """By OAuth's client credentials grant."""
        settings, url, asked_at = self._settings, self._settings.oauth_url or "", time.monotonic()
        form = {"grant_type": "client_credentials"} | (
            {"scope": settings.oauth_scope} if settings.oauth_scope else {}
        )
        try:
            async with httpx.AsyncClient(
                timeout=_TIMEOUT_S, trust_env=not is_loopback(httpx.URL(url).host)
            ) as http:
                reply = await http.post(
                    url, data=form, auth=(settings.username or "", settings.password or "")
                )
            if reply.status_code != 200:
                raise TokenError(f"{url} answered {reply.status_code}: check the client's id and secret")
            granted = reply.json()
            # Half of its life is left for the connection that it opens.
            self._token, self._renew_at = (
                granted["access_token"],
                asked_at + float(granted.get("expires_in", 0)) / 2,
            )
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            raise TokenError(f"{url} gave no token ({type(error).__name__})") from None


tokens_for = cache(Tokens)
