"""Answers as bazel-remote's HTTP interface does with its default settings. It prints its port, and ends with its input."""

import hashlib
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

stored = {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        found = re.fullmatch(r".*/(ac|cas)/([0-9a-f]{64})", self.path)
        if not found:
            return 400, b"not a hash"
        name = kind, digest = found.groups()
        if self.command == "PUT":
            is_json = self.headers["Content-Type"] == "application/json"
            if not (is_json if kind == "ac" else hashlib.sha256(body).hexdigest() == digest):
                return 400, b"not valid"
            stored[name] = body
            return 200, b""
        if name not in stored:
            return 404, b""
        if kind == "cas":
            return 200, stored[name]
        output = json.loads(stored[name])["stdoutDigest"]
        if len(stored.get(("cas", output["hash"]), b"")) != int(output["sizeBytes"]):
            return 404, b""
        return 200, stored[name] if self.headers["Accept"] == "application/json" else b"protobuf"

    def do_GET(self):
        status, body = self.answer()
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_PUT = do_GET


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
