import os

import pytest

import toolrun as package


@pytest.fixture
def open_agent(toolrun, server, monkeypatch):
    """Makes Agents in this process, with the folder and the environment that the command would have."""
    for name in [name for name in os.environ if not name.startswith("PYTEST")]:
        monkeypatch.delenv(name)
    for name, value in toolrun.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(toolrun.cwd)
    opened = []

    def make(**keywords):
        tools = {"tools": ["tools.d"]} if (toolrun.cwd / "tools.d").exists() else {}
        opened.append(package.Agent(**{"base_url": server.url, **tools, **keywords}))
        return opened[-1]

    yield make
    for agent in opened:
        agent.close()
