import ctypes
import os

import pytest

from toolrun.importer import examples


@pytest.fixture
def results(toolrun, server):
    """Have a model make these calls to the example tools, and return what it is told."""

    def run(*calls, **options):
        server.script(list(calls), "Done")
        toolrun("once", "go", "--yes", "--tools", examples.tools_folder(), code=0, **options)
        return server.last.results

    return run


@pytest.fixture
def unprivileged():
    """A `preexec_fn` after which file permissions bind root too."""

    def drop():
        if os.geteuid() == 0:
            for capability in range(5):  # from CAP_CHOWN to CAP_FSETID
                assert ctypes.CDLL(None).prctl(24, capability, 0, 0, 0) == 0  # PR_CAPBSET_DROP

    return drop
