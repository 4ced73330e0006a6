"""OpenTelemetry's instrumentor for the openai client, whose content travels as log records by default."""

from driftline.formats.spans.facts import Facts
from driftline.formats.spans.span import RawSpan

_CURE = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and also "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental; or export its log records to /v1/logs, "
    "with the first set to true"
)


def read(span: RawSpan, facts: Facts) -> None:
    if span.scope in ("opentelemetry.instrumentation.openai_v2", "opentelemetry.util.genai.handler"):
        facts.cure, facts.content_apart = _CURE, not span.logged
