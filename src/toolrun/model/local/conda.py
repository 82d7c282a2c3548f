"""Installs a conda package: `python conda.py CHANNEL SPEC PREFIX SCRATCH`.

It prints a line of JSON with the packages that it needs, and waits for one with their downloaded files.
rattler's threads cannot be interrupted, so this is a process of its own, which can be killed.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import rattler


async def install(channel: str, spec: str, prefix: str, scratch: str) -> None:
    gateway = rattler.Gateway(Path(scratch, "index"))
    records = await rattler.solve(
        [channel], [spec], gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    needed = [[each.url, each.file_name, each.size, each.sha256 and each.sha256.hex()] for each in records]
    print(json.dumps(needed), flush=True)
    for record, path in zip(records, json.loads(input()), strict=True):
        record.url = Path(path).as_uri()
    await rattler.install(
        records, prefix, Path(scratch, "unpacked"), execute_link_scripts=False, show_progress=False
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # without waiting for rattler's threads
