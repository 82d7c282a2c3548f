import pytest

from toolrun.runtime.trust import TrustList


@pytest.fixture(autouse=True)
def project_in_home(toolrun, sandbox_is_available):
    """As on a user's machine, the working folder lies in the home folder."""
    toolrun.cwd = toolrun.home / "project"
    toolrun.cwd.mkdir()
    TrustList(str(toolrun.data / "toolrun")).add(str(toolrun.cwd / "tools.d"))


@pytest.fixture
def commands(toolrun, server):
    """Runs bash commands as calls of one confined tool, in one run, and returns the calls."""
    from support.calls import run_calls
    from support.server import call

    def run(*texts, allow=None, **options):
        allow = {"write": ["."]} if allow is None else allow
        toolrun.tool("bash", 'bash -ec "$ARG_COMMAND"', {"command": "string"}, allow=allow)
        return run_calls(toolrun, server, *(call("bash", command=text) for text in texts), **options)

    return run
