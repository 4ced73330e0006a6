"""Every log format. A record belongs to the first that matches it."""

from driftline.formats.logs.base import LogFormat
from driftline.formats.logs.chats import Chats
from driftline.formats.logs.lab import LabRows
from driftline.formats.logs.turns import Turns

FORMATS: tuple[type[LogFormat], ...] = (LabRows, Turns, Chats)
