"""The extension's channel, on kernels that differ from the ipykernel that it was written for."""

from types import SimpleNamespace

import pytest

from dbtmagic.notebook.lab.channel import TARGET


def usual_handler(stream, ident, message):
    return "usual"


@pytest.mark.parametrize(
    "attributes",
    [{}, {"control_handlers": {}}, {"shell_handlers": None, "control_handlers": {"other": usual_handler}}],
)
def test_a_kernel_without_the_handlers_still_loads_and_runs_cells(nb, attributes):
    nb.shell.kernel = kernel = SimpleNamespace(**attributes)
    before = repr(kernel)
    nb("%reload_ext dbtmagic")
    assert nb.value("select 6 * 7") == 42
    assert "42" in nb.html
    assert repr(kernel) == before


def test_the_one_channel_that_a_kernel_has_is_used_and_restored(nb):
    replies = []
    handlers = {"comm_info_request": usual_handler}
    session = SimpleNamespace(send=lambda stream, kind, content, *_: replies.append(content["answer"]))
    nb.shell.kernel = SimpleNamespace(shell_handlers=handlers, control_handlers={}, session=session)
    nb("%reload_ext dbtmagic")
    request = {"target_name": TARGET, "method": "cells", "params": {"notebook": "a", "cells": {}}}
    handlers["comm_info_request"](None, None, {"content": request, "header": {"session": "page"}})
    assert replies == [{"value": None}]
    assert handlers["comm_info_request"](None, None, {"content": {}}) == "usual"
    nb("%unload_ext dbtmagic")
    assert handlers == {"comm_info_request": usual_handler}
