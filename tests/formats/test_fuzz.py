"""Whatever a file holds, reading it gives turns and problems, or one error of ours."""

import contextlib
import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError
from driftline.events.policy import PolicyError
from driftline.events.policy.file import load_policy
from driftline.formats import source
from tests.formats.logs.samples import FIX, WRITERS
from tests.formats.samples import CHAT, CHAT_DIALECTS, jaeger, lines, otlp, read, save, steps, tempo, turns

fuzz = settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))

SAMPLES = [turns(2), {"messages": CHAT}, CHAT, otlp(steps(1)), tempo(steps(1)), jaeger(steps(1))]
SAMPLES += [*CHAT_DIALECTS.values(), *(write(FIX[:1]) for write in WRITERS.values())]

POLICY = """\
# Règles
corridor: {max_steps: 1000}
systems:
  shop:
    contract: labels
    labels:
      allowed_labels: [yes, no, 007]
"""

words = st.sampled_from(
    ["role", "content", "type", "tool", "name", "spans", "data", "run_id", "agent", "text"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
splinters = st.binary(max_size=4) | st.sampled_from([bytes([byte]) for byte in b'{}[]",:\n\\\t-*&!#'])


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def damage(content, data):
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        content = content[:start] + data.draw(splinters) + content[start + data.draw(st.integers(0, 30)) :]
    return content


@fuzz
@given(st.sampled_from(SAMPLES), st.data())
def test_any_value_in_any_place(file, sample, data):
    sample = copy.deepcopy(sample)
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(slots(sample))))
        holder[key] = data.draw(values)
    found, problems = read(file, sample)
    assert all({"run_id", "agent"} <= turn.keys() for turn in found)
    assert all(problem.line >= 1 for problem in problems)


@fuzz
@given(st.sampled_from(SAMPLES), st.sampled_from([None, 1]), st.integers(8, 64), st.data())
def test_damaged_bytes_give_the_same_turns_in_chunks_of_any_size(file, sample, indent, chunk, data):
    content = damage(json.dumps(sample, indent=indent).encode(), data)
    with contextlib.suppress(DriftlineError), pytest.MonkeyPatch.context() as patch:
        whole, _ = read(file, content)
        patch.setattr(source, "CHUNK_BYTES", chunk)
        assert read(file, content)[0] == whole


@fuzz
@given(st.integers(0, 4), st.data())
def test_a_damaged_line_never_costs_its_neighbours(file, position, data):
    good = turns(4)
    bad = damage(lines(turns(1, "other")).encode(), data).replace(b"\n", b"")
    bad = bad[: data.draw(st.integers(0, len(bad)))]
    found, _ = read(file, lines(good[:position]).encode() + bad + b"\n" + lines(good[position:]).encode())
    assert [turn for turn in found if turn in good] == good


@fuzz
@given(st.data())
def test_a_damaged_policy_loads_or_names_its_file(file, data):
    try:
        load_policy(save(file, damage(POLICY.encode(), data)))
    except PolicyError as error:
        assert str(error).startswith(f"{file}:")
