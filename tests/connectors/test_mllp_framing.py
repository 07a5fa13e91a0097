import tracemalloc
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.mllp.framing import Deframer, Frame, framed

noise = st.lists(st.sampled_from([b"\x0b", b"\x1c", b"\r", b"\n", b"MSH", b"M", b"\0", b"abcdefgh"]), max_size=40)
cuts = st.lists(st.integers(0, 400), max_size=20)


def fed(stream, cuts, limit):
    deframer = Deframer(limit)
    edges = [0, *sorted(cuts), max([len(stream), *cuts])]
    return [frame for start, end in pairwise(edges) for frame in deframer.feed(stream[start:end])]


@settings(max_examples=500)
@given(noise.map(b"".join), cuts, st.integers(1, 40))
def test_any_bytes_give_the_same_frames_however_they_are_cut(stream, cuts, limit):
    def outcomes(cuts):
        return [frame.is_oversized or frame.content for frame in fed(stream, cuts, limit)]

    assert outcomes(cuts) == outcomes([]) == outcomes(list(range(len(stream))))


@given(st.lists(st.binary(max_size=50).filter(lambda each: b"\x1c" not in each and b"\x0bMSH" not in each)), cuts)
def test_what_is_framed_comes_out_whole(contents, cuts):
    messages = [b"MSH" + content for content in contents]
    assert fed(b"\0\r\n".join(map(framed, messages)), cuts, 100) == [Frame(message) for message in messages]


def test_a_sender_that_starts_again_loses_only_its_unfinished_frame():
    assert fed(b"\x0bMSH|cut sho" + framed(b"MSH|whole"), [], 100) == [Frame(b"MSH|whole")]


def test_an_endless_frame_takes_no_more_memory_than_the_limit():
    deframer, chunk = Deframer(2**20), b"x" * 2**16
    tracemalloc.start()
    frames = [
        frame for data in [b"\x0bMSH|big", *[chunk] * 400, b"\x1c\r", framed(b"next")] for frame in deframer.feed(data)
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(frame.content[:7], frame.is_oversized) for frame in frames] == [(b"MSH|big", True), (b"next", False)]
    assert peak < 3 * 2**20


def test_the_next_frame_may_follow_an_end_byte_directly():
    assert fed(b"\x0bMSH|one\x1c" + framed(b"MSH|two"), [9], 100) == [Frame(b"MSH|one"), Frame(b"MSH|two")]
