"""A webhook on loopback that keeps the messages it accepts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-w0rd"


class Receiver:
    """It answers with `status`. With None it hangs up, as a receiver that is down."""

    def __init__(self):
        self.status, self.tries, self.messages = 200, 0, []

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.status
                if status == 200:
                    receiver.messages.append(message | {"path": self.path})
                receiver.tries += 1
                if status:
                    self.send_response(status)
                    self.end_headers()

            def log_message(self, *_):
                """Keep requests off the terminal."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="hook"):
        return f"json://127.0.0.1:{self._server.server_port}/{SECRET}/{path}"

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def body(self, title):
        (body,) = (message["message"] for message in self.messages if message["title"] == title)
        return body
