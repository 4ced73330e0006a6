"""Reads from a tool's result whether the call failed, found nothing or went well."""

import re
from typing import Any

from driftline.events.activity import Activity
from driftline.observer.reading.words import TO_SPACES

BRIEF_BYTES = 100
_LENGTHY_BYTES = 500
_HEAD_BYTES = 200
# The shell's codes for a program that could not be started.
_NOT_STARTED = (126, 127)

_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "returnCode", "exit_status")
_STATUS_KEYS = ("status_code", "statusCode", "http_status", "status")
_STREAMS = ("stdout", "stderr", "output")
_VERDICT_KEYS = frozenset(
    (*_EXIT_KEYS, *_STATUS_KEYS, "ok", "success", "isError", "is_error", "error", "errors")
)
_EXIT_CODE = re.compile(
    rb"\W{0,3}(?:(?:the |process |command )*(?:failed |finished |exited )(?:with )?)?(?:non-zero )?"
    rb"(?:exit|return)?[ _]?(?:code|status)(?<!^code)(?<!^status)\W{1,3}?(-?\d{1,3})\b"
)
_EXIT_WRAPPING = re.compile(rb"</?\w+>|\(?no output\)?|output:|\W")
_ERROR = re.compile(
    rb"\W{0,80}(?:error(?::|': ['{\x22]| executing| calling)|traceback \(most"
    rb"|[a-z.]{0,40}(?:error|exception)(?::| +traceback)"
    rb"|(?:http )?[45]\d\d (?:bad|unauth|forbid|not found|too many|internal|service|gateway)"
    rb"|(?:[a-z]+ )?failed:|failed to )"
)
_NOTHING = re.compile(
    rb"\bno (?:\w+ ){0,2}(?:results?|match|hits?|found|rows|records|items|entries|data|content|lines|files)"
    rb"|\bnothing\b|not found|\b0 (?:results|matches|hits|rows|records|items)|(?:beyond|past) (?:the )?end"
    rb"|end of file|out of range|(?:not|n't) (?:match|find|return) any|\bempty\b|shorter than"
)
_NOTHING_WORDS = frozenset(b"no nothing not t 0 end range empty shorter".split())
_CLEAN = re.compile(rb"\b(?:no|0) (?:\w+ )?(?:errors|issues|problems|warnings|failures|offenses|output)")
_CONFIRMING = frozenset(
    b"""ok done success successful successfully succeeded saved written wrote updated applied edited patched
    created modified replaced inserted added deleted removed sent passed clean""".split()
)


def read_outcome(activity: Activity, text: bytes, value: Any, searching: bool, looks: bool) -> None:
    """`text` is the result and `value` the same, parsed if it is JSON. The sender's word is in `failed`."""
    activity.lengthy = len(text) > _LENGTHY_BYTES
    head = text[:_HEAD_BYTES].lower()
    code = None
    if type(value) is dict:
        if not _VERDICT_KEYS.isdisjoint(value):
            code = next((value[key] for key in _EXIT_KEYS if type(value.get(key)) is int), None)
            activity.failed = activity.failed or _reports_failure(value, looks)
        streams = [] if code is None else [value[key] for key in _STREAMS if key in value]
        blank = not value or (bool(streams) and not any(streams))
    elif found := _EXIT_CODE.match(head):
        code = int(found[1])
        blank = len(text) <= BRIEF_BYTES and not _EXIT_WRAPPING.sub(b"", head[found.end() :])
    else:
        blank = text in (b"", b"[]")
        activity.failed = activity.failed or _ERROR.match(head) is not None
    if code is not None:
        activity.exited = code not in _NOT_STARTED
        # A silent 1 is how grep, diff and test say no.
        activity.failed = not (blank and code == 1) and (activity.failed or code != 0)

    words = head.translate(TO_SPACES).split()
    hedged = len(text) <= _LENGTHY_BYTES and not _NOTHING_WORDS.isdisjoint(words)
    clean = hedged and _CLEAN.search(head) is not None
    nothing = blank or (hedged and not clean and _NOTHING.search(head) is not None)
    if activity.failed and searching and (blank or head.startswith(b"no match")) and code in (None, 1):
        activity.failed = False
    if not activity.failed:
        activity.nothing = nothing or (not activity.lengthy and _holds_nothing(value))
        activity.confirms = (blank and not code) or (
            not activity.nothing and (clean or not _CONFIRMING.isdisjoint(words))
        )


def _reports_failure(result: dict[str, Any], looks: bool) -> bool:
    """A tool that only `looks` may be telling of another thing's failure, such as a job's or a link's."""
    verdict = result.get("ok", result.get("success"))
    if type(verdict) is bool:
        return not verdict
    if result.get("isError") is True or result.get("is_error") is True:
        return True
    for key in _STATUS_KEYS:
        status = result.get(key)
        if status in ("error", "ERROR") or (not looks and status in ("failed", "FAILED", "failure")):
            return True
        if type(status) is int and 400 <= status < 600 and not (looks and status == 404):
            return True
    if looks and "id" in result and "jsonrpc" not in result:
        return False
    error, errors = result.get("error"), result.get("errors")
    if error and isinstance(error, str | dict | bool):
        return error not in ("none", "None", "null")
    return bool(errors) and type(errors) is list and not any(result[key] for key in result if key != "errors")


def _holds_nothing(value: Any) -> bool:
    """Such as `{"results": [], "total": 0}`."""
    if type(value) is not dict:
        return False
    inner = [item for item in value.values() if isinstance(item, list | dict)]
    return bool(inner) and all(not item or _holds_nothing(item) for item in inner)
