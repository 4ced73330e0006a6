"""The options that say how to reach Kafka."""

from pathlib import Path
from typing import Annotated

from driftline.cli.options.declaring import option_group, panel
from driftline.errors import DriftlineError
from driftline.log.settings import KafkaSettings
from driftline.log.topics import DEFAULT_PREFIX

_kafka_option = panel("Kafka")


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
