from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from seisin_linux.sandbox.keys.redact import MASK, Redactor

KEY = b"sk-0123456789"


def through(secrets, chunks):
    redactor = Redactor(secrets)
    return b"".join(map(redactor.feed, chunks)) + redactor.finish()


def test_a_key_is_masked_wherever_the_border_falls():
    text = b"a " + KEY + b" b"
    for cut in range(len(text)):
        assert through([KEY], [text[:cut], text[cut:]]) == b"a " + MASK + b" b"


def test_ordinary_output_is_not_held_back():
    assert Redactor([KEY]).feed(b"Continue? ") == b"Continue? "


def test_a_false_start_comes_out_whole():
    assert through([KEY], [b"sk-01", b"x sk-012"]) == b"sk-01x sk-012"


def test_a_pause_releases_three_bytes_at_most_and_the_rest_is_still_masked():
    redactor = Redactor([KEY])
    out = b"".join(redactor.feed(bytes([byte])) + redactor.release() for byte in KEY + b"!")
    assert out == b"sk-" + MASK + b"!"


def test_a_very_short_value_is_left_alone():
    assert through([b"1", b""], [b"line 1"]) == b"line 1"


def letters(**size):
    return st.text("xy", **size).map(str.encode)


@settings(max_examples=300)
@given(st.lists(letters(min_size=6, max_size=8), max_size=6), st.lists(letters(max_size=12)))
def test_just_the_bytes_of_keys_are_masked_also_where_keys_overlap(secrets, chunks):
    text = b"".join(chunks)
    starts = [(at, key) for key in secrets for at in range(len(text)) if text.startswith(key, at)]
    covered = {at + offset for at, key in starts for offset in range(len(key))}
    runs = groupby(range(len(text)), covered.__contains__)
    expected = b"".join(MASK if hidden else bytes(text[i] for i in run) for hidden, run in runs)
    masked = through(secrets, chunks)
    assert masked == through(secrets, [text])
    while MASK * 2 in masked:
        masked = masked.replace(MASK * 2, MASK)
    assert masked == expected
