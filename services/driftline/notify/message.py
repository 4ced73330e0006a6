"""What a notification says, of one finding or of many."""

import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import Literal
from urllib.parse import urlencode

import msgspec

from driftline.events.outputs import Finding, Severity
from driftline.exporter.links import turn_path

MAX_LISTED = 50
MAX_RUN_IDS = 1000

_MAX_GROUPS = 5
_MAX_NAME_CHARS = 100
# All that a chat or a mail client may take for a mention, a link, a command, an emoji or markup.
_ACTIVE = re.compile(
    r"""[@<>\[\]{}*`~|#&\\$^]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<!\w)/|(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d]|\d+\.\d)"""
)
_FULL_WIDTH = 0xFEE0
_ONE_DOT_LEADER = "\u2024"


class Linked(msgspec.Struct):
    finding: Finding
    explorer_url: str


class Message(msgspec.Struct, kw_only=True):
    """A webhook's body. `title` and `text` are safe to show; `finding` holds the agents' text as it is."""

    version: Literal[1] = 1
    id: str
    test: bool = False
    severity: Severity
    title: str
    text: str
    finding: Finding
    explorer_url: str
    count: int
    findings: list[Linked]
    """The first MAX_LISTED, the critical ones first."""
    run_ids: list[str]
    """The first MAX_RUN_IDS."""


def group_of(finding: Finding) -> tuple[str, str, str]:
    """A message of many findings tells one of each group, and counts the rest."""
    return finding.system, finding.kind, finding.severity


def compose(findings: Sequence[Finding], explorer: str) -> Message:
    findings = sorted(findings, key=lambda each: each.severity != "critical")
    listed = [Linked(each, explorer + turn_path(each.run_id, each.turn)) for each in findings[:MAX_LISTED]]
    first, run_ids = findings[0], list(dict.fromkeys(each.run_id for each in findings))
    if len(findings) == 1:
        title, text, identity = _headline(first), _tell(first, explorer), first.id
    else:
        title = f"{len(findings):,} findings in {len(run_ids):,} run{'s' * (len(run_ids) > 1)}"
        text = _tell_by_group(findings, explorer)
        identity = sha256("".join(each.id for each in findings).encode()).hexdigest()[: len(first.id)]
    return Message(
        id=identity,
        severity=first.severity,
        title=f"driftline: {title}",
        text=text,
        finding=first,
        explorer_url=listed[0].explorer_url,
        count=len(findings),
        findings=listed,
        run_ids=run_ids[:MAX_RUN_IDS],
    )


def trial_message(explorer: str, identity: str) -> Message:
    finding = Finding(identity, "test", "critical", "test", "test", 1, "driftline", "This is only a test.")
    link = f"{explorer}/"
    return msgspec.structs.replace(
        compose([finding], explorer),
        test=True,
        title="driftline: test message",
        text=f"This is only a test. Findings will link to this explorer:\n{link}",
        explorer_url=link,
        findings=[Linked(finding, link)],
    )


def inert(text: str) -> str:
    """The text on one line, with a look-alike for each character that a receiver might act on."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return _ACTIVE.sub(lambda found: _look_alike(found[0]), printable)


def _look_alike(character: str) -> str:
    is_dot = character == "." or not character.isascii()
    return _ONE_DOT_LEADER if is_dot else chr(ord(character) + _FULL_WIDTH)


def _name(text: str) -> str:
    return inert(text if len(text) <= _MAX_NAME_CHARS else f"{text[:_MAX_NAME_CHARS]}…")


def _headline(finding: Finding) -> str:
    return f"{finding.severity} {finding.kind} in {_name(finding.system)}"


def _tell(finding: Finding, explorer: str) -> str:
    place = f"Run {_name(finding.run_id)}, turn {finding.turn}"
    return f"{place}: {inert(finding.message)}\n{explorer}{turn_path(finding.run_id, finding.turn)}"


def _tell_by_group(findings: Sequence[Finding], explorer: str) -> str:
    groups = defaultdict[tuple[str, str, str], list[Finding]](list)
    for finding in findings:
        groups[group_of(finding)].append(finding)
    parts = []
    for first, *others in list(groups.values())[:_MAX_GROUPS]:
        part = f"{_headline(first)}\n{_tell(first, explorer)}"
        if others:
            query = urlencode({"system": first.system, "kind": first.kind})
            part += f"\nAnd {len(others):,} more: {explorer}/#/?{query}"
        parts.append(part)
    if rest := sum(map(len, list(groups.values())[_MAX_GROUPS:])):
        parts.append(f"And {rest:,} of other systems or kinds: {explorer}/")
    return "\n\n".join(parts)
