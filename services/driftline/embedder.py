"""The sentence-embedding model, run through fastembed."""

import functools
import importlib.util
import logging
import os
import threading
from pathlib import Path
from typing import Any

import orjson

from driftline.errors import DriftlineError, MissingExtraError
from driftline.events.turn import REDACTED, Turn
from driftline.observer.detectors.corridor.corridor import MAX_TEXT_CHARS

# all-MiniLM-L6-v2 as ONNX, at full precision.
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The length that the model was published for.
MAX_TOKENS = 256
# One turn then has one value on any processor, whose last digits differ.
DIGITS = 4

_ALIASES = ("auto", "all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2")
_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
_CACHED_TEXTS = 4096
_loading = threading.Lock()

logger = logging.getLogger(__name__)


def is_installed() -> bool:
    return importlib.util.find_spec("fastembed") is not None


def observation(turn: Turn) -> str | None:
    """The start of what the turn observed: its tool's result, else its output. None if that is hidden."""
    if turn.content in ("missing", "redacted"):
        return None
    for value in (None if turn.tool is None else turn.tool.result, turn.output):
        if value is not None:
            text = (
                value if isinstance(value, str) else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
            )
            if text := text.lstrip()[:MAX_TEXT_CHARS]:
                return None if text == REDACTED else text
    return None


class Embedder:
    """Any thread may call it."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._vector = functools.lru_cache(_CACHED_TEXTS)(self._embed)

    def drift(self, task: str, observation: str) -> float:
        """1 - cosine: 0 for the same meaning, and near 1 for none in common."""
        cosine = float(self._vector(task) @ self._vector(observation))
        return round(min(2.0, max(0.0, 1 - cosine)), DIGITS)

    def _embed(self, text: str) -> Any:
        # Alone, a text is not padded: on one thread that is faster, and its value depends on no other text.
        (vector,) = self._model.embed([text])
        return vector


def check_source(model: str) -> None:
    """Raises DriftlineError for what can be told without loading anything."""
    if not is_installed():
        raise MissingExtraError("semantic drift", "embeddings")
    if model in _ALIASES:
        return
    folder = Path(model).expanduser()
    if folder.is_dir():
        _weights_in(folder)
    elif model.count("/") != 1 or model.startswith((".", "/", "~")):
        raise DriftlineError(
            f"embeddings: {model} is not auto, off, a folder or a hub name like {DEFAULT_MODEL}"
        )


def load_embedder(model: str = "auto") -> Embedder:
    """Blocks, and may download. `model` is `auto`, a folder or a name on the hub. Raises DriftlineError."""
    check_source(model)
    with _loading:
        return _load(DEFAULT_MODEL if model in _ALIASES else model)


@functools.cache
def _load(model: str) -> Embedder:
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    try:
        folder = Path(model).expanduser()
        if not folder.is_dir():
            folder = _download(model)
        weights = _weights_in(folder)
        name = f"driftline/{weights}"
        if all(known["model"] != name for known in TextEmbedding.list_supported_models()):
            source = ModelSource(hf=DEFAULT_MODEL)
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=384, model_file=weights)
        loaded: Any = TextEmbedding(name, cache_dir=str(folder), threads=1, specific_model_path=str(folder))
        loaded.model.tokenizer.enable_truncation(MAX_TOKENS)
    except DriftlineError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise DriftlineError(f"embeddings: cannot load {model}: {reason}") from error
    return Embedder(loaded)


def _download(repository: str) -> Path:
    """Into the hub's own cache, because fastembed's is a temporary folder and its retries sleep for long."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    for name in _WEIGHTS:
        if isinstance(weights := try_to_load_from_cache(repository, name), str):
            folder = Path(weights.removesuffix(name))
            if (folder / "tokenizer.json").exists() and (folder / "tokenizer_config.json").exists():
                return folder
    logger.info("fetching %s for semantic drift; --embeddings off does without it", repository)
    return Path(snapshot_download(repository, allow_patterns=[*_WEIGHTS, *_SETTINGS]))


def _weights_in(folder: Path) -> str:
    for name in _WEIGHTS:
        if (folder / name).is_file():
            return name
    raise DriftlineError(f"embeddings: {folder} has no {' or '.join(_WEIGHTS)}")
