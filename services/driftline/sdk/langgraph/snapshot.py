"""Copies of a graph's state, for a rewind. They live in the state, so no checkpointer is needed."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

from langgraph.channels import AnyValue, BaseChannel, EphemeralValue, LastValue, Topic, UntrackedValue
from langgraph.types import Overwrite


class Snapshots:
    def __init__(self, channels: Mapping[str, BaseChannel[Any, Any, Any]], keep: Collection[str]) -> None:
        self._channels = {
            key: channel
            for key, channel in channels.items()
            if key not in keep and not isinstance(channel, EphemeralValue | Topic | UntrackedValue)
        }

    def take(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {key: _copy(state[key]) for key in self._channels if key in state}

    def restore(self, snapshot: Mapping[str, Any], state: Mapping[str, Any]) -> dict[str, Any]:
        """The update that undoes all since. A key cannot be unset, so one that was absent becomes None."""
        update = {}
        for key, channel in self._channels.items():
            if key in snapshot or key in state:
                value = _copy(snapshot.get(key))
                # A reducer would add the old value to the new instead of replacing it.
                update[key] = value if isinstance(channel, LastValue | AnyValue) else Overwrite(value)
        return update


def _copy(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:
        return value  # A lock or a connection: there is nothing in it to rewind.
