"""The rules, in the order in which they are tried."""

from cudadiag.diagnose.causes import (
    arch_mismatch,
    array_copy_out_of_range,
    bad_pitch,
    capture_violation,
    copy_direction,
    copy_out_of_range,
    device_assert,
    divergent_barrier,
    driver_mismatch,
    driver_too_old,
    fork_after_init,
    hardware_fault,
    host_pointer_on_device,
    index_overflow,
    invalid_device,
    invalid_free,
    invalid_handle,
    invalid_symbol,
    launch_config,
    launch_resources,
    launch_timeout,
    local_out_of_bounds,
    memory_leak,
    misaligned_access,
    negative_index,
    no_device,
    null_pointer,
    out_of_bounds,
    out_of_memory,
    ptx_too_new,
    sanitizer_failed,
    shared_out_of_bounds,
    shared_race,
    stack_overflow,
    stale_async_error,
    symbol_as_pointer,
    unclassified,
    uninitialized_read,
    use_after_free,
)
from cudadiag.diagnose.incident import Incident
from cudadiag.model.report import Diagnostic

# A rule that needs more specific evidence comes before one that would also match with less.
RULES = (
    sanitizer_failed, fork_after_init, hardware_fault, launch_timeout, device_assert,
    stale_async_error, no_device, driver_too_old, driver_mismatch, invalid_device, arch_mismatch,
    ptx_too_new, capture_violation, out_of_memory, invalid_handle, launch_resources, launch_config,
    invalid_symbol, invalid_free, memory_leak, shared_race, uninitialized_read, divergent_barrier,
    stack_overflow, misaligned_access, shared_out_of_bounds, local_out_of_bounds, symbol_as_pointer,
    use_after_free, null_pointer, host_pointer_on_device, copy_direction, array_copy_out_of_range,
    bad_pitch, copy_out_of_range, index_overflow, negative_index, out_of_bounds,
)  # fmt: skip


def diagnose(incident: Incident) -> Diagnostic:
    found = (rule.diagnose(incident) for rule in RULES)
    return next(filter(None, found), None) or unclassified.diagnose(incident)
