"""Names in DVB's tables, whose first bytes say how they are coded (EN 300 468 annex A)."""

import re
import unicodedata

UTF8_MARK = b"\x15"
_CODECS = {0x11: "utf-16-be", 0x12: "euc-kr", 0x13: "gb2312", 0x14: "utf-16-be", 0x15: "utf-8"}
_PARTS_OF_8859 = set(range(1, 16)) - {12}
_NAMES_A_PART, _FIRST_PRINTABLE = 0x10, 0x20
# Without a mark it is ISO 6937 with a euro sign, which Python lacks. An accent precedes its letter.
_UPPER_HALF = (
    " ¡¢£€¥ §¤\u2018“«←↑→↓°±²³\u00d7µ¶·÷\u2019”»¼½¾¿"
    " \u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308 \u030a\u0327 \u030b\u0328\u030c"
    "―¹®©™♪¬¦    ⅛⅜⅝⅞ΩÆĐªĦ ĲĿŁØŒºÞŦŊŉĸæđðħ\u0131ĳŀłøœßþŧŋ-"
)


def _default_text(data: bytes) -> str:
    text = data.decode("latin-1").translate(dict(enumerate(_UPPER_HALF, start=0xA0)))
    return unicodedata.normalize("NFC", re.sub("([\u0300-\u0328])(.)", r"\2\1", text))


def read_text(data: bytes) -> str:
    """Control codes, such as those for emphasis, are left out."""
    if not data or data[0] >= _FIRST_PRINTABLE:
        text = _default_text(data)
    elif data[0] in _CODECS:
        text = data[1:].decode(_CODECS[data[0]], "replace")
    else:
        is_named = data[0] == _NAMES_A_PART
        part = int.from_bytes(data[1:3], "big") if is_named else data[0] + 4
        codec = f"iso8859-{part}" if part in _PARTS_OF_8859 else "ascii"
        text = data[3 if is_named else 1 :].decode(codec, "replace")
    return "".join(each for each in text if each.isprintable() or each == "\xa0").strip()
