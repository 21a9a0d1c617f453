"""Groups the repeats of each event into one incident."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from cudadiag.facts import errors
from cudadiag.facts.copies import slipped_through
from cudadiag.facts.frames import plain_api, runtime_api, same_site, user_frames
from cudadiag.facts.names import short_name
from cudadiag.model.events import ApiError, Assertion, Event, Fault, Notice, Race
from cudadiag.model.evidence import Evidence
from cudadiag.model.frames import Stack
from cudadiag.model.tools import FAST
from cudadiag.model.trace import Call, Process
from cudadiag.rules.incident import Incident
from cudadiag.rules.triage.joining import join_error, join_fault
from cudadiag.rules.triage.untrapped import untrapped_launches

# These say something about the machine, whichever call happened to meet them.
_MACHINE_ERRORS = frozenset(map(errors.name_of, (3, 34, 35, 46, 100, 802, 803, 804)))
_TRACER_QUESTIONS = ("GetParamInfo", "GetParamCount", "cuFuncGetName", "cuKernelGetName")


def site_key(stack: Stack) -> Hashable:
    frames = user_frames(stack)
    lines = [(frame.file, frame.line) for frame in frames if frame.line]
    return lines[0] if lines else tuple((frame.module, frame.offset) for frame in frames)


def _key(event: Event) -> Hashable:
    if isinstance(event, Fault):
        place = event.device_stack[0] if event.device_stack else None
        line = place and (place.function, place.file, place.line or place.offset)
        return (
            event.kind,
            event.space,
            event.problem,
            event.kernel,
            line,
            site_key(event.stack),
            event.pid,
        )
    if isinstance(event, ApiError):
        is_check = "LastError" in event.api
        where = None if event.error in _MACHINE_ERRORS else (site_key(event.stack), is_check)
        return event.error or event.text, where, event.api if not event.stack else ""
    if isinstance(event, Assertion):
        return event.place.file, event.place.line
    if isinstance(event, Race):
        return Race, short_name(event.accesses[0][1].function) if event.accesses else ""
    if isinstance(event, Notice):
        return event.topic, "" if event.topic in ("sanitizer-error", "fork") else event.text
    return type(event).__name__, site_key(event.stack)


def _with_messages(events: Iterable[Event]) -> Iterator[Event]:
    """The sanitizer prints the driver's explanations as records of their own, before the error."""
    waiting: list[ApiError] = []
    for event in events:
        if not isinstance(event, ApiError):
            yield event
        elif event.api.endswith(_TRACER_QUESTIONS) or "paramIndex" in event.text:
            continue
        elif (
            event.error is None
            and event.messages
            and not event.api
            and event.text.startswith("CUDA API")
        ):
            waiting.append(event)
        else:
            said = tuple(
                text
                for earlier in waiting
                if site_key(earlier.stack) == site_key(event.stack)
                for text in earlier.messages
            )
            waiting.clear()
            yield replace(event, messages=said + event.messages) if said else event
    if waiting:
        yield Notice(
            topic="sanitizer-warning",
            text=waiting[0].text,
            stack=waiting[0].stack,
            origin=waiting[0].origin,
        )


def _group(events: Iterable[Event], evidence: Evidence) -> list[Incident]:
    groups: dict[Hashable, list[Event]] = {}
    for event in events:
        groups.setdefault(_key(event), []).append(event)
    incidents = [Incident(tuple(group), evidence) for group in groups.values()]
    return [
        join_fault(incident) if incident.fault else join_error(incident) for incident in incidents
    ]


def _as_event(call: Call, process: Process, error: str | None) -> ApiError:
    api = runtime_api(call.stack) or plain_api(call.api)
    return ApiError(
        text=f"{api} failed", api=api, error=error, stack=call.stack, call=call, pid=process.pid
    )


def _traced_events(evidence: Evidence, reported: list[Incident]) -> Iterator[Event]:
    """What the trace shows and the sanitizer did not report."""
    is_complete = evidence.api_errors_watched and not evidence.unreported
    is_main_run = evidence.run is not None and (
        evidence.run.tool == "memcheck" or not evidence.api_errors_watched
    )
    known = [incident for incident in reported if incident.error]
    for process in evidence.processes:
        for call in process.calls:
            error = errors.name_of(call.result) if call.result else None
            if call.result:
                # A failure that a complete log lacks was the runtime's own affair.
                matters = (
                    errors.is_sticky(error)
                    or call.kind == "init"
                    or (is_main_run and not is_complete)
                )
                is_known = (
                    i.error == error and same_site(i.first.stack, call.stack) for i in known
                )
                if matters and not any(is_known):
                    yield _as_event(call, process, error)
            elif is_main_run and call.copy and slipped_through(call, process):
                yield _as_event(call, process, "cudaErrorInvalidValue")


def _stuck_children(evidence: Evidence) -> Iterator[Incident]:
    for process in evidence.processes:
        if process.forked_after_init and process.unfinished:
            call = process.unfinished[0]
            # CUDA's own exit handlers run in a child that never meant to use it.
            is_exiting = any(frame.function == "exit" for frame in call.stack)
            text = "compute-sanitizer hung as a forked child exited"
            notice = (
                Notice(topic="sanitizer-error", text=text)
                if is_exiting
                else Notice(topic="fork", text="")
            )
            yield Incident((notice,), evidence, process, call, call.sequence)
            return


def _add_assertions(incidents: list[Incident], printed: list[Incident]) -> list[Incident]:
    """An assert's printed line and the sanitizer's record of it are one incident."""
    faults = [
        i
        for i, incident in enumerate(incidents)
        if incident.fault and incident.fault.kind == "assert"
    ]
    if not faults or not printed:
        return [*printed, *incidents]
    for position, lines in zip(faults, printed, strict=False):
        silent = tuple(replace(event, count=0) for event in lines.events)
        incidents[position] = replace(
            incidents[position], events=incidents[position].events + silent
        )
    return incidents


def group(evidence: Evidence) -> list[Incident]:
    """The incidents, in the order in which they were first seen."""
    events = list(_with_messages(evidence.events))
    incidents = _group((event for event in events if not isinstance(event, Assertion)), evidence)
    incidents += _group(_traced_events(evidence, incidents), evidence)
    incidents += _stuck_children(evidence)
    if evidence.run and evidence.run.tool == FAST:
        incidents += untrapped_launches(evidence)
    assertions = [event for event in events if isinstance(event, Assertion)]
    # A program may print anything, so its output counts only where the run bears it out.
    if any(
        i.error == "cudaErrorAssert" or (i.fault and i.fault.kind == "assert") for i in incidents
    ):
        assertions += [event for event in evidence.printed if isinstance(event, Assertion)]
    return _add_assertions(incidents, _group(assertions, evidence))


def group_printed(evidence: Evidence) -> list[Incident]:
    """The incidents in the program's own output."""
    return _group(_with_messages(evidence.printed), evidence)
