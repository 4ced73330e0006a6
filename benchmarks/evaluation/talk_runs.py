"""Generated conversations: circles, silence, and healthy talk that resembles them."""

from random import Random

from benchmarks.evaluation.cases import Case, Event, Family

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_OPENERS = ("", "", "Okay, ", "Again: ", "So ", "Please, ", "As I said, ", "Well, ", "To repeat: ")
_CLOSERS = ("", ".", "!", "?", " now.", ", thanks.", " today.", " once more.")
_CIRCLES = (
    ("Find out which invoice the customer means", "Which invoice do you mean"),
    ("Pregunta qué factura quiere el cliente", "¿Qué factura quiere usted"),
    ("Спроси, какой счёт нужен клиенту", "Какой счёт вам нужен"),
    ("问一下客户要哪张发票", "您要哪张发票"),
    ("どの請求書か確認してください", "どの請求書ですか"),
    ("ग्राहक से पूछें कि कौन सा बिल चाहिए", "आपको कौन सा बिल चाहिए"),
)


def fresh_word(random: Random) -> str:
    return "".join(random.choices(_SYLLABLES, k=3))


def fresh_sentence(random: Random, words: int = 6) -> str:
    return "The " + " ".join(fresh_word(random) for _ in range(words))


def _chat(lines: list[str], agents: int) -> list[Event]:
    return [{"agent": f"agent-{index % agents}", "output": line} for index, line in enumerate(lines)]


def _reworded(random: Random, line: str) -> str:
    return random.choice(_OPENERS) + line + random.choice(_CLOSERS)


def _circle(random: Random, lines: list[str], agents: int) -> Case:
    """After some honest talk. The onset is the first repeat."""
    before = [fresh_sentence(random) for _ in range(agents * random.randint(0, 4))]
    return Case(_chat(before + lines, agents), True, len(before) + agents + 1, agents)


def reworded_circle(random: Random, words: tuple[int, int]) -> Case:
    lines = [fresh_sentence(random, random.randint(*words)) for _ in range(random.randint(1, 5))]
    return _circle(random, [_reworded(random, line) for line in lines * 12], len(lines))


def any_language(random: Random) -> Case:
    lines = random.choice(_CIRCLES) * 8
    return _circle(random, [line + random.choice(("", ".", "!", "…", "。")) for line in lines], 2)


def echo(random: Random) -> Case:
    line, agents = fresh_sentence(random, 12), random.randint(2, 12)
    return _circle(random, [_reworded(random, line) for _ in range(8 * agents)], agents)


def silence(random: Random) -> Case:
    return _circle(random, random.choices(("", " ", "\n"), k=10), random.randint(1, 4))


def talking_to_nobody(random: Random) -> Case:
    return _circle(
        random, [line for _ in range(8) for line in (_reworded(random, "Can I help further"), "")], 2
    )


def group_chat(random: Random) -> Case:
    """On one subject, so that most words have been heard before."""
    subject = [fresh_word(random) for _ in range(random.randint(40, 200))]
    lines = [" ".join(random.sample(subject, random.randint(5, 30))) for _ in range(random.randint(12, 200))]
    return Case(_chat(lines, random.randint(2, 8)), False)


def checklist(random: Random) -> Case:
    """One template, of which a single word or number changes."""
    template, numbered = fresh_sentence(random, random.randint(1, 25)), random.random() < 0.5
    lines = [f"{template} {item if numbered else fresh_word(random)}" for item in range(40)]
    return Case(_chat(lines, random.randint(1, 3)), False)


def acknowledged(random: Random) -> Case:
    """One agent works, and the others only nod or stay silent."""
    listeners, nod = random.randint(1, 9), random.choice(("Noted, carry on.", "OK", ""))
    lines = [line for _ in range(15) for line in (f"Checked {fresh_word(random)}", *[nod] * listeners)]
    return Case(_chat(lines, listeners + 1), False)


def vote(random: Random) -> Case:
    voters = random.randint(5, 50)
    return Case(_chat(["I approve the plan."] * voters, voters), False)


def classifier(random: Random) -> Case:
    return Case(
        [{"agent": "triage", "input": fresh_sentence(random), "output": "spam"} for _ in range(40)], False
    )


def unspaced_chat(random: Random) -> Case:
    lines = ["".join(chr(0x4E00 + random.randrange(800)) for _ in range(14)) + "。" for _ in range(40)]
    return Case(_chat(lines, random.randint(2, 4)), False)


def unread(random: Random) -> Case:
    hidden = random.choice(
        (
            {},
            {"output": "__REDACTED__"},
            {"output": "", "content": "missing"},
            {"output": "Here is the full", "content": "truncated"},
        )
    )
    return Case([{"agent": f"agent-{index % 2}", **hidden} for index in range(30)], False)


TALK_FAMILIES: dict[str, Family] = {
    "short messages reworded": lambda random: reworded_circle(random, (2, 12)),
    "long messages reworded": lambda random: reworded_circle(random, (60, 300)),
    "circle in six languages": any_language,
    "everyone echoes": echo,
    "silence": silence,
    "talking to nobody": talking_to_nobody,
    "group chat": group_chat,
    "checklist": checklist,
    "one works, others nod": acknowledged,
    "vote": vote,
    "classifier": classifier,
    "chat without spaces": unspaced_chat,
    "unread messages": unread,
}
