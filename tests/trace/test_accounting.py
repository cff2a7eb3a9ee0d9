import select

from tests.trace.support import drain_all, tally, traced, waiting_child

BURST = """
for worker in range(8):
    if os.fork() == 0:
        for turn in range({turns}):
            denied(os.mkdir, {path})
        os._exit(0)
assert all(os.wait()[1] == 0 for _ in range(8))
"""
DISTINCT = "f'foreign/{worker}-{turn}'"


def read_while_running(tracer, base, source):
    child = waiting_child(base, source)
    tracer.watch(child.pid)
    child.stdin.close()
    denials = []
    while child.poll() is None:
        select.select([tracer], [], [], 0.05)
        denials += tracer.drain()
    assert child.returncode == 0
    return denials + drain_all(tracer)


def test_a_burst_that_fits_the_ring_is_reported_whole(tracer, base):
    counts = tally(traced(tracer, base, BURST.format(turns=1000, path=DISTINCT)), base)
    assert counts == {f"foreign/{w}-{t}": 1 for w in range(8) for t in range(1000)}
    assert tracer.lost() == 0


def test_what_a_tiny_unread_ring_cannot_hold_is_counted(make_tracer, attach, base):
    tracer = make_tracer(attach, ring=4096)
    denials = traced(tracer, base, BURST.format(turns=500, path=DISTINCT))
    assert denials and tracer.lost() == 4000 - len(denials) > 0
    assert tracer.lost() == 0


def test_counts_and_lost_add_up_while_a_small_ring_wraps(make_tracer, attach, base):
    tracer = make_tracer(attach, ring=16384)
    source = BURST.format(turns=5000, path="f'foreign/{worker}-{turn // 5}'")
    counts = tally(read_while_running(tracer, base, source), base)
    assert max(counts.values()) == 5
    assert counts.total() + tracer.lost() == 40_000


def test_a_retry_loop_folds_and_takes_no_room(make_tracer, attach, base):
    tracer = make_tracer(attach, ring=4096)
    denials = traced(tracer, base, "for _ in range(20000): denied(os.mkdir, 'foreign/same')")
    assert tally(denials, base) == {"foreign/same": 20000}
    assert tracer.lost() == 0


def test_a_repeat_of_a_denial_that_was_read_wakes_the_reader(tracer, base):
    source = "while sys.stdin.read(1): denied(os.mkdir, 'foreign/same')"
    child = waiting_child(base, source, bufsize=0)
    tracer.watch(child.pid)
    child.stdin.write(b"g")
    for _ in range(3):
        child.stdin.write(b"g")
        assert select.select([tracer], [], [], 60)[0]
        assert [denial.count for denial in drain_all(tracer)] == [1]
    child.communicate()


def test_two_tracers_never_see_each_others_denials(make_tracer, attach, base):
    first, second = make_tracer(attach), make_tracer(attach)
    ours = traced(first, base, "denied(os.mkdir, 'foreign/first')")
    theirs = traced(second, base, "denied(os.mkdir, 'foreign/second')")
    assert tally(ours + drain_all(first), base) == {"foreign/first": 1}
    assert tally(theirs, base) == {"foreign/second": 1}
