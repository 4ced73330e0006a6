import json

import pytest

from driftline.events.parsing import validate_turn
from driftline.events.policy import Policy
from driftline.events.policy.model import PolicyError
from driftline.events.policy.privacy import PrivacySettings
from driftline.gateway.intake import prepare
from driftline.gateway.redaction import Redactor

S = "Zq9wombat7"
KEYS = Policy({"privacy": {"redact": ["keys"]}})
BOTH = Policy({"privacy": {"redact": ["keys", "emails"]}})

OBJECTS = [
    {"X-Api-Key": S},
    {"api_key": [S]},
    {"password": {"value": S}},
    {"secrets": {"db": S}},
    {"api_keys": {S: "ana"}},
    {"token": S},
    {"accessTokens": [S]},
    {"passphrase": f"correct horse {S}"},
    {"client_secret": f"a&{S}"},
    {"password": f'ab, "{S}'},
    {"authorization": S},
    {"headers": {"Cookie": f"theme=dark; session={S}"}},
    {"headers": [["Accept", "*/*"], ["Authorization", S]]},
    {"name": "password", "value": S},
    {"Value": S, "Key": "DB_PASSWORD"},
    {"argv": ["mysql", "--password", S]},
    {"argv": ["curl", "-u", f"app:{S}"]},
]
TEXTS = [
    f"postgres://app:ab/{S}@db.example/app",
    f"postgres://app:p@{S}@db.example/app",
    f"redis://:{S}@cache",
    f"Server=db;Uid=app;Pwd={S};",
    f"https://example.org/a?token={S}&page=2",
    f"https://example.org/blob?sv=1&sig={S}{S}",
    f"export GITHUB_TOKEN={S}",
    f"DB_PASS='correct horse {S}' ./run",
    f"mysql --password {S} shop",
    f'deploy --api-key "a {S}"',
    f"mysql -u app -p{S} shop",
    f"sshpass -p {S} ssh db",
    f"curl -u app:{S} https://example.org",
    f"curl https://example.org \\\n  --user 'app:a {S}'",
    f'curl -H "Authorization: Basic {S}" https://example.org',
    f"GET / HTTP/1.1\r\nCookie: theme=dark; session={S}\r\n",
    f"<password>{S}</password>",
    f'<add key="ApiKey" value="{S}"/>',
    f"password: correct horse {S}",
    f"[db]\npassword = it's {S}\n",
    f"env:\n- name: DB_PASSWORD\n  value: {S}\n",
    f"""It sent {{"password": "correct horse {S}"}} and {{"api_key": ["{S}"]}}.""",
    f"{{'client_secret': 'a&b {S}', 'n': None}}",
    f"My password is '{S}'.",
    f"-----BEGIN RSA PRIVATE KEY-----\n{S}\n-----END RSA PRIVATE KEY-----",
    # Shapes from the library, and one of our own.
    f"SG.{S:a<22}.{S:b<43}",
    f"gldt-{S:a<20}",
    f"12345678:{S:a<35}",
    f"first\nsk-ant-{S}{S}",
]
HARMLESS = [
    {"max_tokens": 5, "next_page_token": "abc", "eos_token": "</s>", "has_password": True, "secret": ""},
    {"name": "city", "value": "Oslo", "key": "Enter", "argv": ["docker", "run", "-u", "app"]},
    "a task-list-for-the-whole-team, @decorator, pkg@1.2.3, the next token: hello",
    "password = request.form['password']\nself.password = password\nlogin(password=password, token=None)",
    "def login(password: str, token: Optional[str]):",
    "PWD=/home/app API_KEY=${API_KEY} --password <password>",
    "http://localhost:8080/@scope/package",
    "Reset your password: https://example.org/reset",
]


def logged(value, policy=KEYS):
    event = {"run_id": "r", "agent": "a", "tool": {"name": "t", "arguments": value}}
    return json.loads(prepare(validate_turn(event), policy).value)["tool"]["arguments"]


@pytest.mark.parametrize("secret", OBJECTS + TEXTS, ids=str)
def test_a_secret_is_hidden_however_deep_in_json_it_lies(secret):
    for _ in range(4):
        found = json.dumps(logged(secret))
        assert ("wombat" in found, "[key]" in found) == (False, True), found
        secret = json.dumps({"body": secret})


@pytest.mark.parametrize("value", HARMLESS, ids=str)
def test_what_only_looks_like_a_secret_stays(value):
    assert logged(value, BOTH) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Write to <a.b+c@mail.example.org>, or josé@exämple.org.", "Write to <[email]>, or [email]."),
        ("?to=a%40example.org&x=1", "?to=[email]&x=1"),
        (r'said "one\nbob@example.org"', r'said "one\n[email]"'),
        (r'{"to": "bob\u0040example.org"}', '{"to":"[email]"}'),
        (r'{"to": "bob@ex\u00e4mple.org"}', '{"to":"[email]"}'),
        ("OPENAI=sk-" + "Zq9" * 8 + ";", "OPENAI=[key];"),
        ("id AKIA" + "A" * 16 + " ghp_" + "a" * 36, "id [key] [key]"),
        ("Authorization: Bearer " + "t0" * 12, "Authorization: Bearer [key]"),
        ('{"db_password": "hunter22", "n": 1}', '{"db_password":"[key]","n":1}'),
        ("postgres://app:hunter22@db/orders", "postgres://app:[key]@db/orders"),
        ("Uid=app;Pwd=hunter22;Db=shop", "Uid=app;Pwd=[key];Db=shop"),
        ("password: hunter 22\nuser: app", "password: [key]\nuser: app"),
        ("a -----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- b", "a [key] b"),
    ],
)
def test_only_the_secret_goes(text, expected):
    assert logged(text, BOTH) == expected


@pytest.mark.parametrize(
    "unit", ["a", "a@", "a.", "eyJaaaaaaaaa", "://a:", "-----BEGIN ", "curl ", "mysql ", "<token ", "token"]
)
def test_text_that_would_make_a_backtracking_search_take_hours(unit):
    text = unit * (1_000_000 // len(unit))
    assert Redactor(PrivacySettings(redact=["emails", "keys"], patterns=["(a+)+!"])).text(text) == text


def test_past_the_limit_of_matches_the_rest_of_a_text_goes_whole(monkeypatch):
    monkeypatch.setattr("driftline.gateway.redaction.MAX_MATCHES", 2)
    assert logged(f"Pwd={S}; " * 9) == "Pwd=[key]; Pwd=[key]; [redacted]"


@pytest.mark.parametrize(("pattern", "reason"), [("(", "RE2"), ("(?<=a)b", "lookaround"), ("a*", "empty")])
def test_an_unusable_pattern_is_named(pattern, reason):
    with pytest.raises(PolicyError, match=f"privacy.patterns.*{reason}"):
        Policy({"privacy": {"patterns": [pattern]}})
