"""A hub on loopback that serves folders, and fails in the ways that the real one can."""

import hashlib
import json
import select
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import ThreadingTCPServer

from huggingface_hub import constants

REFUSALS = {
    "busy": (429, b"", {"RateLimit": '"resolvers";r=0;t=200'}),
    "private": (401, b"", {"X-Error-Message": "Invalid username or password."}),
    "token": (401, b"", {"X-Error-Message": "Invalid credentials in Authorization header"}),
}


class MockHub(ThreadingHTTPServer):
    def __init__(self, cache, monkeypatch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cache = cache
        self.repos = {}
        self.requests = []
        self.fault = None  # "stall", "cut", "gated", "silent", "busy", "private", "token" or "xet"
        self.released = threading.Event()  # ends a stall
        self.is_slow = lambda: False  # while true, it sends 150 kB a second
        self.tokens = set()
        self.starts = []  # that were sent to it; where each sending of weights began
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{self.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(cache))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("HF_TOKEN_PATH", str(cache / "no-token"))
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
        hub.tokens |= set(self.headers.get_all("Authorization", []))
        parts = self.path.split("?")[0].removeprefix("/api/models").strip("/").split("/")
        repo = "/".join(parts[:2])
        revision = parts[3] if len(parts) > 3 else "main"
        folder = hub.repos.get(repo if revision == "main" else f"{repo}@{revision}")
        commit = hashlib.sha1(revision.encode()).hexdigest()
        if hub.fault == "silent":
            hub.released.wait(60)
        elif hub.fault in REFUSALS and (hub.fault != "busy" or parts[2] != "tree"):
            self.answer(*REFUSALS[hub.fault])
        elif folder is None and repo in hub.repos:
            self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        elif folder is None:
            self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        elif parts[2] == "tree":
            files = [
                {"type": "file", "path": f.name, "size": 1, "oid": "0"} for f in folder.iterdir()
            ]
            self.answer(200, json.dumps(files).encode(), {})
        elif hub.fault == "gated" and not self.headers["Authorization"]:
            self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
        elif not (folder / parts[-1]).exists():
            self.answer(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        else:
            body = (folder / parts[-1]).read_bytes()
            headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"', "X-Repo-Commit": commit}
            if hub.fault == "xet":  # whose own server, named here too, then refuses
                route = f"http://127.0.0.1:{hub.server_port}/api/models/no/xet/xet-read-token/main"
                headers |= {"X-Xet-Hash": "0" * 64, "X-Xet-Refresh-Route": route}
            if not parts[-1].endswith("safetensors") or self.command == "HEAD":
                self.answer(200, body, headers)
                return
            start = int((self.headers["Range"] or "=0-").split("=")[1].split("-")[0])
            hub.starts.append(start)
            if start:
                headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            self.answer(206 if start else 200, body[start:], headers, hub.fault)

    def answer(self, status, body, headers, fault=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        with suppress(ConnectionError):
            self.send(body[: len(body) // 2])
            if fault == "stall":
                self.server.released.wait(60)
            if fault != "cut":
                self.send(body[len(body) // 2 :])

    def send(self, data):
        start = 0
        while start < len(data) and self.server.is_slow():
            self.wfile.write(data[start : start + 15_000])
            start += 15_000
            time.sleep(0.1)
        self.wfile.write(data[start:])


class SocksProxy(ThreadingTCPServer):
    """A SOCKS5 proxy on loopback, which leads only to one mock hub, whatever is asked for."""

    daemon_threads = True

    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), None)
        self.hub = hub
        self.count = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, address):
        self.count += 1
        for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):  # to the greeting, and CONNECT
            client.recv(512)
            client.sendall(reply)
        with socket.create_connection(self.hub.server_address) as hub, suppress(ConnectionError):
            while data := (source := select.select([client, hub], [], [])[0][0]).recv(65536):
                (hub if source is client else client).sendall(data)
