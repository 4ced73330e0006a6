"""Sketches what a message says, so that a rewording can be told from news without keeping the text."""

import re
from zlib import crc32

from driftline.events.activity import SKETCH_BITS, Activity
from driftline.events.hashing import hash_bytes
from driftline.observer.reading.volatile import steady_reply
from driftline.observer.reading.words import TO_SPACES

# Of a longer message, the words at each end are sketched, and the rest must match exactly.
_EDGE_CHARS = 2048

# Words that a rewording adds or drops. Negations, and yes and no, are not among them.
_FILLER = frozenset(
    """
    about actually again ah all alright already also am an and any anything anyway are as at be been being
    but by can could did do does else even exactly first for from go had has have he hello her here hey hi
    him his hmm how however if in indeed into is it its just kindly let like ll maybe me might more my now
    of oh ok okay on once or our out perhaps please precisely quite re really right said say she should
    simply so some something sorry specifically still sure tell than thank thanks that the their them then
    there these they this those though to today too uh um up us ve very was we well were what when where
    which who will with would yet you your
    aber also bitte das dem den denn der die doch ein eine es genau ist jetzt mal noch nochmal nun sie und
    alors bien de des donc du encore est et la le les maintenant merci plaît que une vous
    ahora bueno el entonces favor gracias los otra por pues una vez
    же ещё еще итак ну пожалуйста сейчас снова так теперь
    请 吧 呢 啊 了 的 吗 再 那 么 好 ね よ は が を の
    """.encode().split()
) | {b"a", b"i", b"s", b"d", b"m"}

_DIGITS_ONLY = bytes(byte if byte in b"0123456789" else 32 for byte in range(256))
_WIDE_PUNCTUATION = re.compile(
    "[\xa0-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]"
)
# Thai, Lao, kana and Chinese are written without spaces, so each character stands for a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_NO_BITS = b"0" * SKETCH_BITS
_SET = ord("1")


def sketch(message: str) -> Activity:
    middle = b""
    if len(message) > 2 * _EDGE_CHARS:
        middle = steady_reply(message[_EDGE_CHARS:-_EDGE_CHARS].encode("utf-8", "replace"))
        message = f"{message[:_EDGE_CHARS]} {message[-_EDGE_CHARS:]}"
    if not message.isascii():
        message = _WIDE_PUNCTUATION.sub(" ", message)
    if not message.isascii():
        message = _UNSPACED.sub(r" \g<0> ", message)
    text = message.lower().encode("utf-8", "replace")
    numbers = text.translate(_DIGITS_ONLY).split()
    if numbers and (steady := steady_reply(text)) is not text:
        text, numbers = steady, steady.translate(_DIGITS_ONLY).split()
    words = set(text.translate(TO_SPACES).split())
    if not words:
        return Activity(words="0", figures=hash_bytes(text.strip() + middle))
    bits = bytearray(_NO_BITS)
    for code in map(crc32, words - _FILLER):
        bits[code % SKETCH_BITS] = _SET
    return Activity(words=f"{int(bits, 2):x}", figures=hash_bytes(b" ".join(numbers) + middle))
