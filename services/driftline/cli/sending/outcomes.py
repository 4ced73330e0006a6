"""`send --outcomes`: to a gateway, or straight to the topic of acts."""

import asyncio

import httpx

from driftline.audit.acts import append_acts
from driftline.audit.in_force import policy_in_force
from driftline.cli.sending.destinations import endpoint_of
from driftline.errors import DriftlineError
from driftline.events.acts import Outcome
from driftline.events.policy import Policy
from driftline.log.connect import open_log
from driftline.log.settings import KafkaSettings
from driftline.sdk.http import open_http
from driftline.server.known_runs import KnownRuns
from driftline.server.run_names import logged_names

_BATCH = 2000
_TIMEOUT = httpx.Timeout(60, connect=5)


def post_outcomes(outcomes: dict[str, bool], to: str, token: str | None) -> int:
    """Returns how many are of runs that the log does not know. They are kept all the same."""
    endpoint, unknown = endpoint_of(to, token, "--to"), 0
    rows = [{"run_id": run_id, "success": success} for run_id, success in outcomes.items()]
    with open_http(endpoint) as client:
        for start in range(0, len(rows), _BATCH):
            try:
                response = client.post(
                    endpoint.route("/v1/outcomes"), json=rows[start : start + _BATCH], timeout=_TIMEOUT
                )
                reply = response.json()
            except (httpx.RequestError, ValueError) as error:
                raise DriftlineError(f"cannot send outcomes to {endpoint.name}: {error}") from None
            match reply:
                case {"unknown": int(count), "rejected": []}:
                    unknown += count
                case {"error": str(reason)} | {"rejected": [{"reason": str(reason)}, *_]}:
                    raise DriftlineError(f"{endpoint.name} refused an outcome: {reason[:300]}")
                case _:
                    raise DriftlineError(f"{endpoint.name} does not answer as driftline's gateway does")
    return unknown


def append_outcomes(outcomes: dict[str, bool], kafka: KafkaSettings, policy: Policy | None) -> int:
    """As `post_outcomes`. An id is redacted as its run's was."""

    async def append() -> int:
        async with open_log(kafka, create_topics=True) as log:
            rules = policy or await policy_in_force(log) or Policy()
            names = await logged_names(list(outcomes), rules, KnownRuns(log))
            pairs = zip(names, outcomes.values(), strict=True)
            await append_acts(log, [Outcome(success, run_id=name) for (name, _), success in pairs])
        return sum(not known for _, known in names)

    return asyncio.run(append())
