"""What is removed from a turn before the log is written."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from driftline.events.policy.section import Section


def compile_pattern(pattern: str) -> Any:
    """RE2 takes linear time whatever the pattern, so no text can stall a gateway."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not an RE2 pattern (no lookaround or backreferences): {reason}") from None


def _usable(pattern: str) -> str:
    if compile_pattern(pattern).search(b""):
        raise ValueError("the pattern matches empty text, so it would match everywhere")
    return pattern


Pattern = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_usable)]


class PrivacySettings(Section):
    redact: frozenset[Literal["emails", "keys"]] = Field(
        default=frozenset(), description="Built-in kinds of text to replace."
    )
    patterns: tuple[Pattern, ...] = Field(
        default=(), max_length=100, description="Your own, in RE2's syntax."
    )
    keep_text: bool = Field(default=True, description="False logs only names, numbers, flags and hashes.")

    @property
    def active(self) -> bool:
        return bool(self.redact or self.patterns) or not self.keep_text
