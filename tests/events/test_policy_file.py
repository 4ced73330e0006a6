import pytest

from driftline.events.policy import Policy, PolicyError
from driftline.events.policy.file import load_policy
from tests.formats.samples import save

POLICY = """\
# Règles
closure_rule: streak
corridor:
  max_steps: 1000
systems:
  shop:
    contract: labels
    labels:
      allowed_labels: [yes, no, TRUE, 007]
"""
LABELS = {"allowed_labels": ["yes", "no", "TRUE", "007"]}
DOCUMENT = {
    "closure_rule": "streak",
    "corridor": {"max_steps": 1000},
    "systems": {"shop": {"contract": "labels", "labels": LABELS}},
}

SAVED = {
    "plain": POLICY,
    "bom": POLICY.encode("utf-8-sig"),
    "utf-16": POLICY.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": POLICY.encode("cp1252"),
    "cr": POLICY.replace("\n", "\r"),
    "tabs": POLICY.replace("  ", "\t"),
    "hard spaces": POLICY.replace("  ", "\xa0\xa0").replace(": ", ":\xa0"),
    "markers": f"---\n{POLICY}...\n---\n",
    "fence": f"```yaml\n{POLICY}```\n",
    "separators": POLICY.replace("1000", "1_000"),
    "json": DOCUMENT,
}


@pytest.fixture
def load(tmp_path):
    return lambda content: load_policy(save(tmp_path / "policy.yaml", content))


@pytest.mark.parametrize("form", SAVED)
def test_a_policy_as_people_save_it(load, form):
    assert load(SAVED[form]).digest == Policy(DOCUMENT).digest


def test_an_exponent_is_a_number_even_inside_a_schema(load):
    rules = load("corridor: {max_steps: 1e3}\njson_schema: {maximum: 1e3}").default
    assert (rules.corridor.max_steps, rules.json_schema) == (1000, {"maximum": 1000})


def test_a_blank_section_means_its_defaults_and_null_turns_it_off(load):
    policy = load("corridor:\nloops:\n  # later\nsystems:\n  free:\n    corridor: null\n  plain:\n")
    assert policy.default.corridor == Policy({"corridor": {}}).default.corridor
    assert policy.systems["plain"].corridor is not None
    assert policy.systems["free"].corridor is None


def test_a_file_of_comments_is_the_default_policy(load):
    assert load("# nothing yet\n").digest == Policy().digest


def test_anchors_and_merges(load):
    policy = load("systems:\n  a: &a {max_evidence: 2, key_order: yes}\n  b: {<<: *a, max_evidence: 3}\n")
    assert (policy.systems["b"].max_evidence, policy.systems["b"].key_order) == (3, True)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))

MISTAKES = {
    "misspelt key": (POLICY.replace("max_steps", "max_step"), r":4: corridor\.max_step: .*mean max_steps"),
    "bad value": (POLICY.replace("1000", "many"), r":4: corridor\.max_steps: "),
    "in a system": (POLICY + "    objective: all\n", r":10: systems\.shop\.objective: "),
    "in a list": ("privacy:\n  patterns:\n  - a\n  - '('\n", r":4: privacy\.patterns\.1: "),
    "inside contract": ("contract:\n  labels:\n    allowed_labels: []\n", r":3: labels\.allowed_labels: "),
    "repeated key": (POLICY + "closure_rule: streak\n", ":10: closure_rule: this key is already on line 2"),
    "open quote": (
        'max_evidence: 1\nobjective: "composite\n\nkey_order: no\n',
        ":2: not YAML, after objective",
    ),
    "mixed indents": ("corridor:\n\tmax_steps: 1\n  on_warning: human\n", ":2: .*tab and line 3 with spaces"),
    "curly quotes": ("evidence_pool: [\u201ce1\u201d]", r":1: evidence_pool\.0: .*quotation marks"),
    "legacy name": ("systems:\n  café:\n".encode("cp1252"), ":2: .*UTF-8"),
    "control character": ("# a\nobjective: \x07\n", r":2: .*U\+0007"),
    "two documents": ("max_evidence: 1\n---\nmax_evidence: 2\n", ":3: a second document"),
    "tag": ("objective: !include other.yaml", ":1: objective: the tag !include"),
    "a list": ("- a\n", ":1: the file must be a mapping"),
    "missing rubric": ("anchor:\n  rubric: nowhere.yaml\n", r":2: anchor\.rubric: .*nowhere\.yaml"),
    "alias bomb": (BOMB, "aliases written out"),
    "alias to itself": ("json_schema: &a {items: *a}", "no earlier anchor"),
    "deep": ("json_schema: " + "[" * 50_000, "nest"),
    "large": ("# " + "x" * 2**20, "larger than 1 MiB"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_error_names_the_file_the_line_and_the_key(load, mistake):
    content, expected = MISTAKES[mistake]
    with pytest.raises(PolicyError, match=expected) as raised:
        load(content)
    assert "policy.yaml:" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(PolicyError, match=r"absent\.yaml: No such file"):
        load_policy(tmp_path / "absent.yaml")
