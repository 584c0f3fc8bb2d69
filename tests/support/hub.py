"""A hub on loopback that serves folders, and fails in the ways that the real one can."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants


class MockHub(ThreadingHTTPServer):
    def __init__(self, cache, monkeypatch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cache, self.repos, self.requests = cache, {}, []
        self.fault = None  # "stall", "cut" or "gated"
        self.released = threading.Event()  # ends a stall
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{self.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *details):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path))
        parts = self.path.split("?")[0].removeprefix("/api/models").strip("/").split("/")
        repo, revision = "/".join(parts[:2]), parts[3] if len(parts) > 3 else "main"
        folder = hub.repos.get(repo if revision == "main" else f"{repo}@{revision}")
        commit = hashlib.sha1(revision.encode()).hexdigest()
        if folder is None and repo in hub.repos:
            self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        elif folder is None:
            self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif parts[2] == "tree":
            files = [
                {"type": "file", "path": f.name, "size": 1, "oid": "0"} for f in folder.iterdir()
            ]
            self.answer(200, json.dumps(files).encode(), {})
        elif hub.fault == "gated":
            self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
        elif not (folder / parts[-1]).exists():
            self.answer(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        else:
            body = (folder / parts[-1]).read_bytes()
            headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": commit}
            self.answer(
                200, body, headers, hub.fault if parts[-1].endswith("safetensors") else None
            )

    def answer(self, status, body, headers, fault=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2])
            if fault == "stall":
                self.server.released.wait(60)
            if fault != "cut":
                self.wfile.write(body[len(body) // 2 :])
