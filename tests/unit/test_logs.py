"""What the event loop's own errors look like in the operator's log."""

import asyncio
from contextlib import closing

import pytest

from ontick.controller.telemetry.logs import log_loop_error


@pytest.mark.parametrize(("more", "tracebacks"), [({"transport": object()}, 0), ({}, 1)])
def test_a_broken_connection_is_no_internal_error_but_anything_else_is(caplog, more, tracebacks):
    with closing(asyncio.new_event_loop()) as loop:
        log_loop_error(loop, {"message": "Fatal", "exception": RuntimeError("closed"), **more})
    assert sum(bool(record.exc_info) for record in caplog.records) == tracebacks
