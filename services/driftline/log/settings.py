"""How to reach Kafka. It imports no Kafka client, so the base install can name one."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftline.errors import DriftlineError
from driftline.log.base import Stream
from driftline.log.topics import DEFAULT_PREFIX
from driftline.network import is_loopback

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
COMPRESSIONS = ("zstd", "gzip", "lz4", "snappy", "none")


@dataclass(frozen=True)
class KafkaSettings:
    address: str
    """HOST:PORT, or several with commas between."""
    prefix: str = DEFAULT_PREFIX
    """Starts the name of every topic, of the consumer group and of each transactional id."""
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    compression: str = "zstd"
    """As aiokafka sets them up, zstd is three times as fast as lz4 and compresses better."""
    oauth_url: str | None = None
    """Where OAUTHBEARER gets its tokens, with `username` and `password` as the client's id and secret."""
    oauth_scope: str | None = None
    oauth_extensions: tuple[str, ...] = ()
    """Each is KEY=VALUE."""
    token_file: Path | None = None
    """For OAUTHBEARER, in place of `oauth_url`: a token that something else keeps fresh."""

    def __post_init__(self) -> None:
        for server in self.servers:
            host, _, port = server.rpartition(":")
            if "@" in server:
                raise DriftlineError("a Kafka address is HOST:PORT; the user name and password are set apart")
            if not host or "/" in host or not (port.isdecimal() and 0 < int(port) < 65536):
                raise DriftlineError(f"a Kafka address is HOST:PORT, not {server!r}")
        if not self.prefix.isascii() or not self.prefix.translate(str.maketrans("._-", "aaa")).isalnum():
            raise DriftlineError(f"a topic prefix has only letters, digits and . _ -, not {self.prefix!r}")
        if self.sasl_mechanism not in SASL_MECHANISMS:
            raise DriftlineError(f"the SASL mechanism is one of {', '.join(SASL_MECHANISMS)}")
        if (self.username is None) != (self.password is None):
            raise DriftlineError("SASL needs both a user name and a password")
        if self.compression not in COMPRESSIONS:
            raise DriftlineError(f"the compression is one of {', '.join(COMPRESSIONS)}")
        self._check_oauth()

    def _check_oauth(self) -> None:
        sources = (self.oauth_url is not None) + (self.token_file is not None)
        if sources != (self.sasl_mechanism == "OAUTHBEARER"):
            raise DriftlineError(
                "the SASL mechanism OAUTHBEARER goes with either an OAuth URL or a token file"
            )
        if self.oauth_url is not None:
            found = re.fullmatch(
                r"(https?)://(?:\[([\da-f:]+)\]|([\w.-]+))(?::\d{1,5})?(?:/\S*)?", self.oauth_url
            )
            if not found or (found[1] == "http" and not is_loopback(found[2] or found[3])):
                raise DriftlineError("the OAuth URL must be an https address, with no user or password in it")
            if self.username is None:
                raise DriftlineError("OAuth needs the client's id and secret, as the user name and password")
        if not all("=" in each for each in self.oauth_extensions):
            raise DriftlineError("an OAuth extension is KEY=VALUE")

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.address.split(",")]

    @property
    def secured(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file or self.username or self.token_file)

    def topic(self, stream: Stream) -> str:
        return f"{self.prefix}.{stream}"

    def ssl_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.ca_file or self.cert_file):
            return None
        path = self.ca_file
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if (path := self.cert_file) is not None:
                context.load_cert_chain(path, self.key_file)
        except OSError as error:
            raise DriftlineError(f"cannot use the certificate {path}: {error.strerror or error}") from None
        return context

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client."""
        context = self.ssl_context()
        protocol = "SSL" if context else "PLAINTEXT"
        options: dict[str, Any] = {"bootstrap_servers": self.servers, "ssl_context": context}
        if self.sasl_mechanism == "OAUTHBEARER":
            from driftline.log.oauth import tokens_for

            options["sasl_oauth_token_provider"] = tokens_for(self)
        elif self.username is None:
            return {**options, "security_protocol": protocol}
        return {
            **options,
            "security_protocol": f"SASL_{protocol}",
            "sasl_mechanism": self.sasl_mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }
