"""`driftline send`."""

import math
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from driftline.cli.inputs.files import InputFiles
from driftline.cli.options.declaring import only_target, option
from driftline.cli.options.kafka import kafka_options
from driftline.cli.options.reading import reading_options
from driftline.cli.options.shared import OutcomesFile, PolicyFile
from driftline.cli.output.terminal import count, printable
from driftline.cli.sending.destinations import open_destination
from driftline.cli.sending.ledger import Ledger, default_folder
from driftline.cli.sending.sender import Sender
from driftline.errors import DriftlineError
from driftline.formats.options import ReadOptions
from driftline.formats.outcomes import read_outcomes
from driftline.formats.source import STDIN
from driftline.log.settings import KafkaSettings


@kafka_options
@reading_options
def send(
    kafka: KafkaSettings | None,
    reading: ReadOptions,
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Files, folders, or - for stdin.")
    ] = None,
    to: Annotated[str | None, option("--to", "A gateway's address.", metavar="URL")] = None,
    backfill: Annotated[bool, option("--backfill", "Analyse the runs, but never page.")] = False,
    write_token: Annotated[str | None, option("--write-token", "The gateway's bearer token.")] = None,
    policy: PolicyFile = None,
    retry_for: Annotated[
        float, option("--retry-for", "How long to wait out an outage.", metavar="SECONDS", min=0)
    ] = 60,
    follow: Annotated[
        bool, option("--follow", "Keep sending what is added to the files and folders.")
    ] = False,
    state: Annotated[
        Path | None, option("--state", "Where --follow keeps what it has sent.", metavar="DIR")
    ] = None,
    outcomes: OutcomesFile = None,
) -> None:
    """Publish recorded runs: turns, the logs of agent tools, span exports or chat transcripts."""
    if not files and (follow or not outcomes):
        raise DriftlineError("give files or folders to send, or --outcomes FILE")
    if follow and (outcomes or STDIN in (files or ())):
        raise DriftlineError("--follow takes files and folders, and neither stdin nor --outcomes")
    target = only_target("give one of --to URL and --kafka HOST:PORT", to=to, kafka=kafka and kafka.address)
    rules = None
    if policy is not None:
        from driftline.events.policy import load_policy

        rules = load_policy(policy)
    kafka = kafka if target == "kafka" else None
    given = read_outcomes(outcomes) if outcomes else {}
    if files:
        with open_destination(kafka, to, write_token, rules) as destination:
            sender = Sender(destination, backfill, math.inf if follow else retry_for)
            unreadable = 0
            if follow:
                _follow(files, reading, sender, Ledger(state or default_folder(), destination.name))
            else:
                unreadable = _send_once(files, reading, sender)
                if not sender.sent:
                    raise DriftlineError(f"{destination.name} rejected every turn")
        sent = f"{sender.tally() or 'nothing'} to {destination.name}"
        _report(sent, {"rejected": sender.rejected, "skipped as unreadable": unreadable})
    if given:
        # Imported here because it loads the server.
        from driftline.cli.sending.outcomes import append_outcomes, post_outcomes

        unknown = (
            append_outcomes(given, kafka, rules) if kafka else post_outcomes(given, to or "", write_token)
        )
        _report(count(len(given), "outcome"), {"of runs that the log does not know yet": unknown})


def _report(sent: str, notes: dict[str, int]) -> None:
    print(
        printable(
            "; ".join([f"sent {sent}", *(f"{number:,} {what}" for what, number in notes.items() if number)])
        )
    )


def _send_once(files: list[str], reading: ReadOptions, sender: Sender) -> int:
    """Returns how many records could not be read."""
    turns = InputFiles(files, reading, before_waiting=sender.flush)
    try:
        for arrival in turns:
            sender.add(arrival, turns.place)
        sender.flush()
    except DriftlineError as error:
        sender.flush_unless_failed()
        raise DriftlineError(f"{error}{sender.progress()}") from None
    return turns.problems


def _follow(paths: list[str], reading: ReadOptions, sender: Sender, ledger: Ledger) -> None:
    """Until it is interrupted."""
    # Imported here because it is slow to load.
    from driftline.cli.sending.follower import Follower

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(ledger),
        closing(Follower(paths, reading, sender, ledger)) as follower,
        suppress(KeyboardInterrupt),
    ):
        follower.run()
