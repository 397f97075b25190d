"""A peer behind the lightest server there is: PEER PORT MODEL_FILE CORES [FOLDER]

With a folder of class folders, it first learns from that and saves the model. A peer's module has
`learn(photos, labels, cores)` and `answer(model, photo)`.
"""

import json
import pickle
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # the head and the body in one write

    def do_POST(self):
        photo = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps(peer.answer(model, photo)).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    name, port, model_file, cores, *folder = sys.argv[1:]
    peer = import_module(f"benchmarks.peers.{name}")
    if folder:
        paths = sorted(filter(Path.is_file, Path(*folder).rglob("*")))
        photos, labels = [path.read_bytes() for path in paths], [path.parent.name for path in paths]
        Path(model_file).write_bytes(pickle.dumps(model := peer.learn(photos, labels, int(cores))))
    else:
        model = pickle.loads(Path(model_file).read_bytes())
    HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
