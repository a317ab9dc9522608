"""Receivers on loopback that keep the messages they accept."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t-w0rd"


class Receiver:
    """A webhook. It answers with `status`. With None it hangs up, as a receiver that is down."""

    def __init__(self):
        self.status, self.headers, self.tries, self.messages = 200, {}, 0, []

    def answer(self, message):
        return self.status

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.answer(message)
                if status in (200, 202):
                    receiver.messages.append(message | {"path": self.path})
                receiver.tries += 1
                if status:
                    self.send_response(status)
                    for header in receiver.headers.items():
                        self.send_header(*header)
                    self.end_headers()

            def log_message(self, *_):
                """Keep requests off the terminal."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path="hook"):
        return f"json://{self.address}/{SECRET}/{path}"

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def message(self, title):
        (message,) = (each for each in self.messages if each["title"] == title)
        return message

    def body(self, title):
        return self.message(title)["message"]


class PagerDuty(Receiver):
    """Its Events API v2, with the documented limits. An open incident takes its key's triggers."""

    EVENTS_PER_MINUTE = 120

    def __init__(self):
        super().__init__()
        self.incidents, self.minute, self._minutes = [], lambda: 0, []

    @property
    def states(self):
        return [incident["state"] for incident in self.incidents]

    def url(self, path=""):
        return f"pagerduty://{'k' * 32}@{SECRET}/{path}"

    def answer(self, event):
        if self.status != 200:
            return self.status
        if self._minutes.count(self.minute()) >= self.EVENTS_PER_MINUTE:
            return 429
        self._minutes.append(self.minute())
        if not self._is_valid(event):
            return 400
        key = event.get("dedup_key", object())
        found = [each for each in self.incidents if (each["key"], each["state"]) == (key, "open")]
        if event["event_action"] == "resolve":
            for incident in found:
                incident["state"] = "resolved"
        elif not found:
            self.incidents.append({"key": key, "state": "open"} | event)
        return 202

    @staticmethod
    def _is_valid(event):
        if len(json.dumps(event)) > 512 << 10 or len(event.get("dedup_key", "")) > 255:
            return False
        if event["event_action"] == "resolve":
            return bool(event.get("dedup_key"))
        payload = event["payload"]
        severities = ("critical", "error", "warning", "info")
        fits = 0 < len(payload["summary"]) <= 1024
        return fits and payload["source"] and payload["severity"] in severities
