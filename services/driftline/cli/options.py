"""Options that several commands share. Each is also a DRIFTLINE_* variable."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from driftline.errors import DriftlineError
from driftline.log.settings import KafkaSettings
from driftline.log.topics import DEFAULT_PREFIX

_Result = TypeVar("_Result")


def option(name: str, help: str, **details: Any) -> Any:
    """`--some-name`, which DRIFTLINE_SOME_NAME also sets."""
    variable = "DRIFTLINE_" + name.partition("/")[0].lstrip("-").replace("-", "_").upper()
    return typer.Option(name, help=help, envvar=variable, **details)


def option_group(
    parameter: str, build: Callable[..., Any]
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """Gives a command the options of `build`, and passes it what `build` returns as `parameter`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(command)
        def wrapper(**values: Any) -> _Result:
            built = build(**{name: values.pop(name) for name in shared})
            return command(**values, **{parameter: built})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        merged = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        wrapper.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in merged}
        return wrapper

    return decorate


PolicyFile = Annotated[Path | None, option("--policy", "A policy file (YAML).", metavar="FILE")]
Port = Annotated[int, option("--port", "The HTTP port; 0 takes a free one.", min=0, max=65535)]
DataDirectory = Annotated[Path | None, option("--data", "The embedded log's directory.", metavar="DIR")]
RetentionTime = Annotated[
    str | None, option("--retention", "How long turns and results are kept, such as 30d.", metavar="TIME")
]
MaxSize = Annotated[
    str | None,
    option("--max-size", "A cap on the embedded log, such as 10GB: the oldest go.", metavar="SIZE"),
]
Embeddings = Annotated[
    str,
    option("--embeddings", "The semantic drift model: auto (on if installed), off, a folder or a hub name."),
]


def _kafka_option(name: str, help: str, **details: Any) -> Any:
    return option(name, help, rich_help_panel="Kafka", **details)


def _kafka_settings(
    kafka_address: Annotated[
        str | None, _kafka_option("--kafka", "The brokers.", metavar="HOST:PORT")
    ] = None,
    topic_prefix: Annotated[
        str, _kafka_option("--topic-prefix", "Starts the topics' and the group's names.")
    ] = DEFAULT_PREFIX,
    kafka_tls: Annotated[bool, _kafka_option("--kafka-tls", "Use TLS. A certificate implies it.")] = False,
    kafka_ca: Annotated[Path | None, _kafka_option("--kafka-ca", "The brokers' CA certificate.")] = None,
    kafka_cert: Annotated[Path | None, _kafka_option("--kafka-cert", "A client certificate.")] = None,
    kafka_key: Annotated[Path | None, _kafka_option("--kafka-key", "That certificate's key.")] = None,
    kafka_sasl_mechanism: Annotated[
        str, _kafka_option("--kafka-sasl-mechanism", "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.")
    ] = "PLAIN",
    kafka_username: Annotated[str | None, _kafka_option("--kafka-username", "Turns SASL on.")] = None,
    kafka_password: Annotated[
        str | None, _kafka_option("--kafka-password", "Prefer the variable: others can see arguments.")
    ] = None,
    kafka_oauth_url: Annotated[
        str | None, _kafka_option("--kafka-oauth-url", "Gives tokens, for the user name and password.")
    ] = None,
    kafka_oauth_scope: Annotated[str | None, _kafka_option("--kafka-oauth-scope", "Asked for there.")] = None,
    kafka_oauth_extension: Annotated[
        list[str] | None, _kafka_option("--kafka-oauth-extension", "Repeatable.", metavar="KEY=VALUE")
    ] = None,
    kafka_token_file: Annotated[
        Path | None, _kafka_option("--kafka-token-file", "Holds a token, read for each connection.")
    ] = None,
    kafka_compression: Annotated[
        str, _kafka_option("--kafka-compression", "zstd, gzip, lz4, snappy or none.")
    ] = "zstd",
) -> KafkaSettings | None:
    if not kafka_address:
        return None
    return KafkaSettings(
        address=kafka_address,
        prefix=topic_prefix,
        tls=kafka_tls,
        ca_file=kafka_ca,
        cert_file=kafka_cert,
        key_file=kafka_key,
        sasl_mechanism=kafka_sasl_mechanism.upper(),
        username=kafka_username,
        password=kafka_password,
        compression=kafka_compression.lower(),
        oauth_url=kafka_oauth_url,
        oauth_scope=kafka_oauth_scope,
        oauth_extensions=tuple(kafka_oauth_extension or ()),
        token_file=kafka_token_file,
    )


kafka_options = option_group("kafka", _kafka_settings)
"""Decorates a command that has a parameter `kafka: KafkaSettings | None`."""


def required(kafka: KafkaSettings | None) -> KafkaSettings:
    if kafka is None:
        raise DriftlineError("this command needs --kafka HOST:PORT")
    return kafka
