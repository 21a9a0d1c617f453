"""On made-up processes."""

import msgspec

from cudadiag.model.trace import Call, Process
from cudadiag.recording.trace_limit import encode_trace


def process(pid, result=0):
    calls = (Call("cuLaunchKernel", "launch", n, result=result) for n in range(100))
    return Process(pid, calls=tuple(calls))


def decoded(data):
    return msgspec.json.decode(data, type=list[Process])


def test_a_trace_that_fits_is_whole():
    processes = [process(1), process(2, result=700)]
    data, gaps = encode_trace(processes)
    assert (decoded(data), gaps) == (processes, [])
    assert encode_trace(processes, len(data)) == (data, [])
    assert encode_trace([]) == (b"[]", [])


def test_a_trace_that_is_too_large_keeps_the_failed_process_and_blocks_a_pass():
    processes = [process(1), process(2), process(3, result=700)]
    limit = len(encode_trace(processes)[0]) // 2
    data, (gap,) = encode_trace(processes, limit)
    assert len(data) <= limit
    assert [len(each.calls) for each in decoded(data)] == [0, 0, 100]
    assert gap.kind.blocks
    assert gap.values == (("count", "2"),)
