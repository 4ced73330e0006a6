"""Every log format. A record belongs to the first that matches it."""

from driftline.formats.logs.atif import Atif
from driftline.formats.logs.base import LogFormat
from driftline.formats.logs.chats import Chats
from driftline.formats.logs.claude_code import ClaudeCode
from driftline.formats.logs.codex import Codex
from driftline.formats.logs.gemini_cli import GeminiCli
from driftline.formats.logs.inspect_ai import InspectAi
from driftline.formats.logs.lab import LabRows
from driftline.formats.logs.langfuse import Langfuse
from driftline.formats.logs.langsmith import LangSmith
from driftline.formats.logs.mini_swe_agent import MiniSweAgent
from driftline.formats.logs.openhands import OpenHands
from driftline.formats.logs.openhands_sdk import OpenHandsSdk
from driftline.formats.logs.swe_agent import SweAgent
from driftline.formats.logs.turns import Turns

FORMATS: tuple[type[LogFormat], ...] = (
    LabRows,
    Turns,
    ClaudeCode,
    Codex,
    GeminiCli,
    OpenHands,
    OpenHandsSdk,
    SweAgent,
    MiniSweAgent,
    Atif,
    InspectAi,
    LangSmith,
    Langfuse,
    Chats,
)
