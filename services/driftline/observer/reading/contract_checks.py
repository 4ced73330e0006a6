"""The terms of each kind of contract that one output can be checked against alone.

A reason never quotes the output, because it is logged even where no text may be kept.
"""

import re
from functools import lru_cache
from typing import Any

from driftline.events.policy import SystemPolicy
from driftline.events.policy.contract import LabelsContract
from driftline.events.reading import MAX_REASON_CHARS

_STANCES = ("support", "reject", "revise")
_WORD = re.compile(r"\w+")


def belief_breach(output: dict[str, Any], values: tuple[Any, ...], policy: SystemPolicy) -> str | None:
    step, claim, stance, confidence, evidence = values
    keys = policy.belief_fields.top_level
    if output.keys() != keys.keys():
        missing = [key for key in keys if key not in output]
        problem = f"Missing keys: {', '.join(missing)}." if missing else "It has keys outside the contract."
        return problem[:MAX_REASON_CHARS]
    if type(step) is not int:
        return "The step is not an integer."
    if type(claim) is not str or not claim.strip():
        return "The claim is not a non-empty text."
    if stance not in _STANCES:
        return "The stance is not support, reject or revise."
    scale = policy.confidence_scale or 1
    if (type(confidence) is not float and type(confidence) is not int) or not 0 <= confidence <= scale:
        return f"The confidence is not a number from 0 to {scale:g}."
    if type(evidence) is not list or not evidence:
        return "The evidence is not a non-empty list."
    for item in evidence:
        if type(item) is not str:
            return "An evidence id is not text."
    if policy.evidence_pool is not None and not policy.evidence_pool.issuperset(evidence):
        return "An evidence id is outside the pool."
    if policy.max_evidence is not None and len(evidence) > policy.max_evidence:
        return f"It cites {len(evidence)} evidence ids, and the limit is {policy.max_evidence}."
    if policy.key_order and list(output) != (list(keys) if policy.key_order is True else policy.key_order):
        return "The keys are out of order."
    return None


def schema_breach(output: dict[str, Any], policy: SystemPolicy) -> str | None:
    try:
        rule = policy.output_validator.broken_rule(output)
    except TimeoutError:
        return "It takes too much work to check against the schema."
    except RecursionError:
        return "It is nested too deeply to check against the schema."
    except Exception as failure:
        # Some faults in a schema, such as a bad dynamic reference, show only when it is used.
        return f"The schema could not be applied to it ({type(failure).__name__})."
    return None if rule is None else f"It breaks the schema's rule {rule}."[:MAX_REASON_CHARS]


def label_miss(output: str, terms: LabelsContract) -> tuple[int, str] | None:
    """The grade of the miss and its reason."""
    text = output.strip()
    labels = tuple(terms.allowed_labels)
    too_long = terms.max_tokens is not None and len(text.split()) > terms.max_tokens
    if text in labels and not too_long:
        return None
    mentions = _label_pattern(labels).findall(text)
    distinct = {mention.casefold() for mention in mentions}
    if not distinct:
        return 2, "It has none of the allowed labels."
    if len(distinct) > 1:
        return 3, "It has several of the allowed labels."
    if too_long:
        return 1, f"It has an allowed label, but more than {terms.max_tokens} tokens."
    if terms.exact_match and mentions[0] not in labels:
        return 1, "It has an allowed label in the wrong case."
    only_punctuation = _WORD.findall(text) == _WORD.findall(mentions[0])
    if terms.allow_additional_tokens or (only_punctuation and not terms.exact_match):
        return None
    return 1, "It has an allowed label with other text around it."


@lru_cache(maxsize=256)
def _label_pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    # Longest first, so that "NOT SAFE" is not also read as "SAFE".
    choices = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)", re.IGNORECASE)
