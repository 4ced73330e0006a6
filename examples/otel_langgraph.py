"""A LangGraph agent with ordinary OpenTelemetry tracing. It imports nothing of driftline.

    pip install langchain openinference-instrumentation-langchain opentelemetry-exporter-otlp-proto-http
    driftline serve &
    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 python examples/otel_langgraph.py

It polls an empty log for two minutes. The loop shows in the explorer while it is still running.
"""

import os
import time
from collections.abc import Sequence
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

os.environ["LANGSMITH_TRACING"] = "false"

provider = TracerProvider(resource=Resource.create({"service.name": "otel-example"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=provider)  # type: ignore[no-untyped-call]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self


def poll(number: int) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": "tail_log", "args": {"job": 7}, "id": f"call-{number}"}])


@tool
def tail_log(job: int) -> str:
    """Reads the end of a job's log."""
    time.sleep(0.5)
    return "empty"


script = [*map(poll, range(240)), AIMessage("I could not find out.")]
agent = create_agent(ScriptedModel(messages=iter(script)), [tail_log], name="operator")

with provider.get_tracer(__name__).start_as_current_span("request") as span:
    print(f"Trace {span.get_span_context().trace_id:032x}", flush=True)
    agent.invoke({"messages": [{"role": "user", "content": "Why is job 7 stuck?"}]})
