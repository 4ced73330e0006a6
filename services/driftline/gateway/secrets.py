"""What `redact: [keys]` takes for a secret: a token's shape, a field's name, or a place in a text."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from typing import NamedTuple

# JSON inside a string has a line break as a backslash and a letter, which is no boundary to \b.
ESCAPE = r"\\[nrt]"

# Of detect-secrets' rules, those for tokens that say what they are. Its others go by entropy or by name.
_PLUGINS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
# What it lacks, which is above all the model providers' keys.
_OWN_SHAPES = (
    r"(?:sk|pk|rk)[-_](?:live_|test_)[A-Za-z0-9]{12,}",
    r"AIza[A-Za-z0-9_-]{30,}",
    r"(?:gh[pousr]|github_pat|hf|gsk|npm|r8|lsv2_pt|lsv2_sk|whsec)_[A-Za-z0-9_]{20,}",
    r"(?:sk|glpat|xai|pplx|tvly|xapp|xox[abeprs])-[A-Za-z0-9_-]{16,}",
    r"ya29\.[A-Za-z0-9_-]{20,}",
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
)

_NAME = (
    r"(?:(?:api|access|secret|private|signing|encryption|master|account|license|subscription)[_ -]?key"
    r"|secret|pass(?:w(?:or)?d|phrase|code)|[_-]pass|pwd|token|credential|authorization|cookie)s?"
)
_ENDS_AS_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
# A model's tokens, a page's, and the like.
_NO_SECRET = re.compile(
    r"(?<!api)(?<!api_)(?<!access)(?<!access_)(?<!auth)(?<!auth_)(?<!refresh)(?<!refresh_)tokens$"
    r"|oldpwd$|(?:to|first|second|last|single)_pass$"
    r"|(?:page|next|continuation|pagination|sync|cancellation|stop|start|end|special"
    r"|(?<![a-z])(?:bos|eos|pad|unk|sep|cls|mask|per|max))[_ -]?token$",
    re.IGNORECASE,
)
_USER_FLAGS = ("-u", "--user", "--proxy-user")
_TYPES = rb"(?:str|string|bool|boolean|int|bytes|any|none|null|nil|undefined|true|false|required|optional)"
_STANDS_FOR_ONE = re.compile(
    rb"(?:\$\{?[A-Z_][A-Z0-9_]*\}?|\$?\{\{.*\}\}|\{\w*\}|<[\w -]+>|%s|\*+|\.\.\.|\[key\]|__REDACTED__)\Z"
)
_CODE = re.compile(
    rb"(?:await |new )?(?:(?:self|cls|this|os|settings|config|request|args|process)\.\w"
    rb"|[A-Za-z_][\w.]{1,80}[(\[](?:.{0,200}[)\]][,;:]?)?\s*(?:\Z|[\"']))"
    rb"|(?i:" + _TYPES + rb")(?:\Z|[ ,;)\[|`])"
)


@lru_cache(maxsize=4096)
def _names_a_secret(end: str) -> bool:
    return bool(_ENDS_AS_NAME.search(end)) and not _NO_SECRET.search(end)


def names_a_secret(name: object) -> bool:
    return isinstance(name, str) and _names_a_secret(name[-32:])


def precedes_a_secret(argument: object, following: object) -> bool:
    """In a command line that is given as a list."""
    if not (isinstance(argument, str) and argument.startswith("-") and isinstance(following, str)):
        return False
    return ":" in following if argument in _USER_FLAGS else names_a_secret(argument)


class Rule(NamedTuple):
    pattern: str
    """In RE2's syntax. The group `hide` is replaced, or else the whole match."""
    confirm: Callable[[bytes, bytes], bool] | None = None
    """From the groups `name` and `hide`: what RE2, which cannot look around, cannot say."""


def _quoted(name: bytes, value: bytes) -> bool:
    is_folder = name.lower().endswith(b"pwd") and value.startswith(b"/")
    return names_a_secret(name.decode()) and not is_folder and not _STANDS_FOR_ONE.match(value)


def _bare(name: bytes, value: bytes) -> bool:
    """Without quotes, `password=read()` and `password=password,` are a program."""
    value = value.partition(b" #")[0].strip()
    passed_on = value.rstrip(b",)").lower() in name.lower() and value.endswith((b",", b")"))
    is_cookie = b"cookie" not in name.lower() or b"=" in value
    return is_cookie and _quoted(name, value) and not passed_on and not _CODE.match(value)


def _spaced(name: bytes, value: bytes) -> bool:
    """`token: hello` is a sentence, and so is `reset your password: https://...`."""
    word = value.split(maxsplit=1)[0]
    is_vague = name.lower().endswith((b"token", b"credential", b"credentials")) and len(word) < 8
    is_itself = word.lower() == name.lower().lstrip(b"_")
    return not (is_vague or is_itself or word.startswith((b"http://", b"https://"))) and _bare(name, value)


def _in_address(scheme: bytes, password: bytes) -> bool:
    is_port = scheme.lower().startswith((b"http", b"ws")) and re.match(rb"\d{2,5}[/?#]", password)
    return not is_port and not _STANDS_FOR_ONE.match(password)


@cache
def _shapes() -> str:
    shapes = list(_OWN_SHAPES)
    for module, name in _PLUGINS.items():
        for shape in getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist:
            if ".{" in shape.pattern:
                continue  # It goes by a name, as the rules below do at less cost.
            # RE2 has no lookahead, and counts no further than 1,000.
            shapes.append(re.sub(r",\d{4}\}", ",}", shape.pattern.removesuffix(r"(?!\w)")))
    return "|".join(shapes)


def cues() -> list[str]:
    """Whatever a rule or a name finds has one of these, however often it was escaped as JSON."""
    name = _NAME.replace("|token|", r"|token[^s]|(?:api_?|access_?|auth_?|refresh_?)tokens|")
    commands = r"mysql|mariadb|sshpass|(?:docker|podman) login|redis-cli|curl|wget|http\b[^:]|-u\\*\"|-user"
    return [_shapes(), rf"(?i){name}|bearer|://[^\s/]*:\S*@|[?&-](?:key|sig|signature)=|{commands}"]


def rules() -> list[Rule]:
    name = rf"(?P<name>[\w-]*{_NAME})"
    given = rf"""(?i){name}\\*["'`]?\]? *(?:=>|:=|[:=]| is:?| to) *"""
    flag = rf"(?i)(?:^|\s)--?{name} +"
    named_pair = rf"""(?i)(?:name|key)\W{{1,6}}{name}(?:\W|{ESCAPE}){{1,40}}value\\*["']? *[:=] *"""
    user = r"\b(?:curl|wget|http)\b(?:[^\n]|\\\n)*?\s(?:-u *|--(?:proxy-)?user[ =]|-a +)\\*"
    # What a quotation mark or a backslash inside a value looks like, as opposed to one that ends it.
    word = r"""[^\s"'\\;&](?:[^\s"'\\;&]|["']\w|\\[^nrt"'\\\s])*"""
    line = r"""[^\s"'\\](?:[^\n\r"'\\]|["']\w|\\[^nr"'\\\s])*"""
    quoted = (
        r'"(?P<hide>(?:[^"\\\n]|\\.)+)',
        r"'(?P<hide>(?:[^'\\\n]|\\.)+)",
        r'\\+"(?P<hide>(?:[^"\\\n]|\\+[^"\\]|\\{3,}"[^,}\\])+)',
    )
    return [
        # Some shapes are the start of a longer token, whose tail must go with them.
        Rule(rf"(?:\b|_|{ESCAPE})(?P<hide>(?:{_shapes()})[\w-]*)"),
        Rule(r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)"),
        Rule(r"(?i)bearer +(?P<hide>[A-Za-z0-9._~+/=-]{16,})"),
        Rule(r"""(?P<name>[A-Za-z]*)://[^\s:/"'<>]*:(?P<hide>[^\s"<>]+)@[\w\[]""", _in_address),
        Rule(r"(?i)[?&](?:key|sig|signature|x-amz-signature|x-goog-signature)=(?P<hide>[\w%+/=-]{16,})"),
        *(Rule(before + value, _quoted) for before in (given, flag, named_pair) for value in quoted),
        Rule(
            rf"""(?i){name}\\*["']: *(?P<hide>\[\s*\\*["'][^\]]*\]?|\{{\s*\\*["'][^}}]*\}}?|\d+)""", _quoted
        ),
        Rule(rf"(?i){name}[:=](?P<hide>{word})", _bare),
        Rule(rf"(?i){name}(?::| +=) +(?:(?:bearer|basic|token) +)?(?P<hide>{line})", _spaced),
        Rule(rf"(?i)(?:^|\s)--{name} +(?P<hide>[^\s\"'\\<\[-]\S*)", _bare),
        Rule(rf"{named_pair}(?P<hide>[^\s\"'\\][^\n\"\\]*)", _bare),
        Rule(rf"(?i)<(?:\w+:)?{name}(?: [^<>]*)?>(?:<!\[CDATA\[)?(?P<hide>[^<]+)</", _quoted),
        Rule(rf"""{user}(?:"[^\s:"]*:|'[^\s:']*:)(?P<hide>[^"'\n]+)"""),
        Rule(rf"""{user}[^\s:"']*:(?P<hide>\S+)"""),
        Rule(r"\b(?:mysql\w*|mariadb)\b[^\n]*? -p(?P<hide>'[^'\n]+|\S+)"),
        Rule(
            r"\b(?:sshpass -p|(?:docker|podman) login[^\n]*? -p|redis-cli[^\n]*? -a) *(?P<hide>'[^'\n]+|\S+)"
        ),
    ]


STRUCTURE_CUE = rf"""(?i)(?:{_NAME}|{"|".join(_USER_FLAGS)})\\*"|\\[u/]"""
"""JSON in a text that has none of these holds no secret that the rules above would miss."""
