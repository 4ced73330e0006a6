import pytest

from driftline.observer.reading.usage import Usage, read_usage

CACHED = Usage(1100, 1000, 100, 600)
WRITTEN = CACHED._replace(cache_write=300)
ANTHROPIC = {"output_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}

USAGES = {
    "a total": (70, Usage(70)),
    "ours": ({"input": 1000, "output": 100, "cache_read": 600, "cache_write": 300}, WRITTEN),
    "OpenAI": (
        {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 600}},
        CACHED,
    ),
    "Anthropic": (
        ANTHROPIC | {"input_tokens": 100, "cache_creation": {"ephemeral_1h_input_tokens": 200}},
        WRITTEN._replace(cache_write_1h=200),
    ),
    "LiteLLM": (
        ANTHROPIC | {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 600}},
        WRITTEN,
    ),
    "Bedrock": ({"inputTokens": 400, "outputTokens": 100, "cacheReadInputTokens": 600}, CACHED),
    "Gemini": (
        {
            "promptTokenCount": 1000,
            "candidatesTokenCount": 60,
            "thoughtsTokenCount": 40,
            "cachedContentTokenCount": 600,
        },
        CACHED,
    ),
    "LangChain": (
        {"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"cache_read": 600}},
        CACHED,
    ),
    "JavaScript": (
        {"promptTokens": 1000, "completionTokens": 100, "cachedTokens": 600, "reasoningTokens": 30},
        CACHED,
    ),
    "Ollama": ({"prompt_eval_count": 1000, "eval_count": 100, "total_duration": 9}, Usage(1100, 1000, 100)),
    "junk": ({"input": -1, "output": "many", "total": True, "usage": []}, Usage(0)),
}


@pytest.mark.parametrize(("tokens", "expected"), USAGES.values(), ids=USAGES)
def test_usage(tokens, expected):
    assert read_usage(tokens) == read_usage(expected._asdict()) == expected
