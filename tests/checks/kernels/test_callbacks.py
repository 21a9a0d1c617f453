"""The GPU's callbacks and the tracer around them, on scripted kernels that run on the CPU."""

import random

import pytest

from tests.support import errors_in

ACCESS, BARRIER, WARP_BARRIER, OTHER_BARRIER, FAULT, TENSOR_LOAD = range(1, 7)
READ, WRITE, IN_BLOCK, IN_GPU, NO_RESULT = 1, 2, 32, 64, 256
# Threads in the first one's warp, in its block, and in other blocks.
LANE, WARP, BLOCK, FAR = 1, 32, 64, 128


def access(flags):
    """Each kind of access is an instruction of its own."""

    def step(address=0, size=4, value=0):
        return [ACCESS, 16 * (flags * 32 + size), address, size, flags, value]

    return step


read, write = access(READ), access(WRITE)
add, add_in_block = access(READ | WRITE | IN_GPU | NO_RESULT), access(READ | WRITE | IN_BLOCK)
set_flag, poll = access(WRITE | IN_GPU), access(READ | IN_GPU)
barrier, warp_barrier, other_barrier, fault = (
    [kind, 0, 0, 0, 0, 0] for kind in (BARRIER, WARP_BARRIER, OTHER_BARRIER, FAULT)
)


def steps(*by_thread):
    return [[step[0], thread, *step[1:]] for thread, step in by_thread]


# Each has its threads' steps, and the distances at which they conflict in any schedule.
UNORDERED = {
    "lanes": ({0: [write(value=1)], LANE: [read()]}, {"warp"}),
    "warps": ({0: [write(value=1)], WARP: [write(value=2)]}, {"block"}),
    "own_read_last": ({0: [read(), write()], BLOCK: [read()]}, {"grid"}),
    "many_readers": ({0: [read(), write()], FAR: [read()], BLOCK: [read()]}, {"grid"}),
    "barrier_of_other_block": ({0: [write(), barrier], BLOCK: [barrier, read()]}, {"grid"}),
    "cleared_and_added": ({0: [write(), add()], BLOCK: [add()]}, {"grid"}),
    "narrow_atomics": ({0: [add_in_block()], BLOCK: [add_in_block()]}, {"grid"}),
    "byte_in_vector": ({0: [write(0, 16)], BLOCK: [read(13, 1)]}, {"grid"}),
    "widest": ({0: [read(32, 32)], BLOCK: [write(60, 4)]}, {"grid"}),
    "neighbouring_bytes": (
        {0: [write(0, 1, 1)], BLOCK: [write(1, 1, 2)], FAR: [read(2, 2)]},
        set(),
    ),
    "only_reads": ({0: [read()], BLOCK: [read()], FAR: [read(0, 16)]}, set()),
    "atomics": ({0: [add()], BLOCK: [add()], FAR: [poll()]}, set()),
    "narrow_atomics_in_block": ({0: [add_in_block()], WARP: [add_in_block()]}, set()),
    "same_value": ({0: [write(value=5)], BLOCK: [write(value=5)]}, set()),
}
SCHEDULES = 12
# Each has one schedule, and whether its conflicts may be ordered. None says that it has none.
ORDERED = {
    "block_barrier": (steps((0, write()), (0, barrier), (WARP, barrier), (WARP, read())), None),
    "warp_barrier": (
        steps((LANE, warp_barrier), (0, write()), (0, warp_barrier), (LANE, read())),
        None,
    ),
    "cluster": (
        steps((BLOCK, other_barrier), (0, write()), (0, other_barrier), (BLOCK, read())),
        None,
    ),
    # The poll's callback runs first, and its load only after the flag is set.
    "flag": (steps((BLOCK, poll(64)), (0, write()), (0, set_flag(64)), (BLOCK, read())), True),
    "flag_too_early": (
        steps((0, set_flag(64)), (0, write()), (BLOCK, poll(64)), (BLOCK, read())),
        False,
    ),
    "flag_in_no_buffer": (
        steps((0, write()), (0, set_flag(1 << 30)), (BLOCK, poll(1 << 30)), (BLOCK, read())),
        True,
    ),
}


def shuffled(threads, seed):
    turns = [thread for thread, own in threads.items() for _ in own]
    random.Random(seed).shuffle(turns)
    left = {thread: iter(own) for thread, own in threads.items()}
    return steps(*((thread, next(left[thread])) for thread in turns))


@pytest.fixture(scope="module")
def played(play):
    entries = [
        (f"{name}_{seed}", 3, shuffled(threads, seed))
        for name, (threads, _) in UNORDERED.items()
        for seed in range(SCHEDULES)
    ]
    entries += [(name, 3, script) for name, (script, _) in ORDERED.items()]
    past_the_end = [(thread, write(4 * thread)) for thread in range(600)]
    return play([*entries, ("overrun", 10, steps(*past_the_end[:300]))])


def conflicts_of(played, name):
    launch = played.launches.get(name)
    return [each for each in launch.conflicts if not each.is_same_value] if launch else []


def test_no_schedule_hides_a_race_or_makes_one_up(played):
    for name, (_, distances) in UNORDERED.items():
        for seed in range(SCHEDULES):
            found = {each.distance for each in conflicts_of(played, f"{name}_{seed}")}
            assert found == distances, (name, seed)
    for name, (_, may_be_ordered) in ORDERED.items():
        found = {each.may_be_ordered for each in conflicts_of(played, name)}
        assert found == {may_be_ordered} - {None}, name

    # With no padding, the buffer that follows would have hidden this.
    (found,) = (each for each in errors_in(played.report) if each["kernel"] == "overrun")
    assert (found["cause"], found["confidence"], found["count"]) == (
        "out-of-bounds",
        "confirmed",
        44,
    )
    assert "1,024 bytes; the accesses reach 176 bytes past its end" in found["notes"][0]


def test_a_long_program_is_sampled_and_a_late_kernel_is_still_checked(play):
    repeated = [("step", 1, steps((0, read())))] * 40_000
    late = "late", 1, steps((0, read(1024)), (0, fault))
    done = play([*repeated, 320, late], STANDIN_MEGABYTES="400")
    assert 1000 < done.results.checked < done.results.launches == 40_001
    # The shadow memory makes way for the program's.
    assert "allocated: True" in done.stdout
    (found,) = errors_in(done.report)
    assert (found["kernel"], len(found["consequences"])) == ("late", 1)


def test_a_fault_that_no_check_saw_names_the_kernels_that_were_running(play):
    done = play([("unseen", 1, steps((0, fault)))], STANDIN_MEGABYTES="8")
    (found,) = errors_in(done.report)
    assert found["cause"] == "stale-async-error"
    assert "it may have been `unseen`" in found["labels"][-1]["text"]


@pytest.mark.parametrize(
    ("env", "gap"),
    [
        ({"STANDIN_PROFILER": "1"}, "refused a request"),
        ({"STANDIN_MEGABYTES": "8"}, "No launch of `scattered` could be checked"),
        ({"STANDIN_MEGABYTES": "70"}, "touched more memory"),
    ],
)
def test_a_kernel_that_was_not_checked_whole_is_no_pass(play, env, gap):
    far_apart = steps(*((0, read((1 << 30) + (page << 12), 1)) for page in range(400)))
    done = play([("scattered", 1, far_apart)], **env)
    assert (done.returncode, gap in " ".join(done.report["gaps"])) == (3, True)


def box(column, row, mode=0):
    return steps((0, [TENSOR_LOAD, 0, 0, column, mode, row]))


def test_a_box_is_an_error_only_where_its_map_lets_it_leave_the_buffer(play):
    fitting = [{"rows": 16}, ("cut_off", 1, box(8, 14))]
    too_large = [{"rows": 18}, ("inside", 1, box(8, 12)), ("past_the_map", 1, box(0, 18))]
    (found,) = errors_in(play([*fitting, *too_large, ("over", 1, box(12, 15))]).report)
    assert (found["cause"], found["kernel"]) == ("out-of-bounds", "over")
    assert "a box reaches 128 bytes past its end" in found["notes"][0]


@pytest.mark.parametrize("script", [box(0, 0, mode=4), steps((0, read()))])
def test_too_large_a_map_with_no_plain_load_is_no_pass(play, script):
    done = play([{"rows": 18}, ("unseen", 1, script)])
    assert (done.returncode, "A tensor map reaches" in " ".join(done.report["gaps"])) == (3, True)


@pytest.mark.parametrize(
    ("section", "status"), [(".text.__cudaCDP2LaunchDeviceV2", 3), (".text.parent", 0)]
)
def test_code_that_launches_from_the_gpu_is_no_pass(play, section, status):
    done = play([("parent", 1, steps((0, read())))], STANDIN_CUBIN=section)
    assert done.returncode == status
    assert ("launches kernels itself" in " ".join(done.report["gaps"])) == bool(status)
