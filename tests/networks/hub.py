"""A stand-in for the model hub, on a free port of this machine."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    """files: contents by file name. A `silent` hub takes requests and never answers."""

    def __init__(self, files, silent=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.silent, self.requests = files, silent, []
        self.closing = threading.Event()

    def environment(self, home):
        return {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": str(home),
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
            "TENSORMACHINES_NETWORKS": "",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        if self.server.silent:
            self.server.closing.wait()
            return None
        content = self.server.files.get(self.path.rpartition("/resolve/main/")[2])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        if content is not None:
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        return content

    def do_GET(self):
        if content := self.do_HEAD():
            self.wfile.write(content)

    def log_message(self, *_):
        pass
