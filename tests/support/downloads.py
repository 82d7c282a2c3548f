"""A file server on loopback, which can play the Hugging Face hub or a conda channel.

with Files() as hub, Files() as storage:
    hub.add_model("owner/name", {"m-Q4_K_M.gguf": b"..."}, storage)     # its files redirect to `storage`
    hub.add_package("llama.cpp", {"bin/llama-server": "#!/bin/sh"})
    storage.breaks["/m-Q4_K_M.gguf"] = (1000, gate)     # once: send that much, await the gate, hang up
"""

import contextlib
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.replies import PATIENCE

REVISION = "0123456789abcdef0123456789abcdef01234567"


class Files(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.content = {}  # by path: bytes, or the URL to redirect to
        self.breaks = {}
        self.requests = []  # each a path and its headers
        self.takes_ranges = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def ranges(self, path):
        """The Range header of each request for this path."""
        return [headers["range"] for asked, headers in self.requests if asked == path]

    def add_model(self, repository, files, storage):
        siblings = [{"rfilename": "README.md", "size": 1}]
        for name, data in files.items():
            sha256 = hashlib.sha256(data).hexdigest()
            siblings.append({"rfilename": name, "size": len(data), "lfs": {"sha256": sha256}})
            self.content[f"/{repository}/resolve/{REVISION}/{name}"] = f"{storage.url}/{name}"
            storage.content[f"/{name}"] = data
        self.content[f"/api/models/{repository}"] = json.dumps(
            {"sha": REVISION, "siblings": siblings}
        ).encode()

    def add_package(self, name, programs):
        """Returns its path."""
        index = {
            "name": name,
            "version": "1",
            "build": "0",
            "build_number": 0,
            "subdir": "noarch",
            "depends": [],
        }
        paths = [{"_path": path, "path_type": "hardlink"} for path in programs]
        about = {"info/index.json": index, "info/paths.json": {"paths_version": 1, "paths": paths}}
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:bz2") as tar:
            for path, text in ({path: json.dumps(each) for path, each in about.items()} | programs).items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text.encode()), 0o755
                tar.addfile(member, io.BytesIO(text.encode()))
        data, file = archive.getvalue(), f"{name}-1-0.tar.bz2"
        record = index | {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        self.content["/conda-forge/noarch/repodata.json"] = json.dumps({"packages": {file: record}}).encode()
        self.content[path := f"/conda-forge/noarch/{file}"] = data
        return path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        files, path = self.server, self.path.partition("?")[0]
        files.requests.append((path, self.headers))
        if not isinstance(data := files.content.get(path), bytes):
            return self._head(302, 0, Location=data) if data else self._head(404, 0)
        start = int(self.headers.get("range", "bytes=0-")[6:-1]) if files.takes_ranges else 0
        self._head(206 if start else 200, len(data) - start)
        if self.command == "GET":
            end, gate = files.breaks.pop(path, (len(data), None))
            with contextlib.suppress(OSError):
                self.wfile.write(data[start:end])
            if gate:
                gate.wait(PATIENCE)
        return None

    do_HEAD = do_GET

    def _head(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
