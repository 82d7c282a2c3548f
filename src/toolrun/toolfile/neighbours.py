"""The tools beside a file that is named by itself, which its agents and scripts may call."""

import os
from collections.abc import Sequence

from toolrun.core.callees import patterns_of, reachable
from toolrun.core.tool import Tool
from toolrun.toolfile.load import load_files


def called_neighbours(paths: Sequence[str], tools: Sequence[Tool]) -> list[Tool]:
    """What `tools`, which `paths` hold, can lead to in the folders of the named files.

    A fault in those folders is passed over, and so is a second tool of a name that `tools` has.
    """
    callers = [tool for tool in tools if patterns_of(tool) and tool.path in paths]
    if not callers:
        return []
    folders = [os.path.dirname(tool.path) or os.curdir for tool in callers]
    known = {tool.name for tool in tools}
    beside = [tool for tool in readable_tools(folders) if tool.name not in known]
    return [tool for tool in reachable(callers, [*tools, *beside]).values() if tool.name not in known]


def readable_tools(paths: Sequence[str]) -> list[Tool]:
    return [entry.tool for entry in load_files(paths).entries if not entry.is_group]
