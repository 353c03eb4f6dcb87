"""A stand-in for Bungie's API on loopback, which can be told to misbehave."""

import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from benchmarks.destiny_json import envelope, items

KEY = "0123456789abcdef0123456789abcdef"


def error(code, status, *, wait=0, http=200):
    body = {
        "ErrorCode": code,
        "ThrottleSeconds": wait,
        "ErrorStatus": status,
        "Message": "",
        "MessageData": {},
    }
    return http, json.dumps(body).encode(), {}


def success(response):
    return 200, json.dumps(envelope(response)).encode(), {}


@dataclass
class Request:
    path: str
    key: str | None


class Mock:
    """`faults` maps part of a path to what happens to its next requests: a reply, "hang" or "drop"."""

    def __init__(self, reports=(), page_size=5):
        self.reports, self.accounts = {}, {}
        self.histories = defaultdict(lambda: defaultdict(list))
        self.page_size, self.items_path = page_size, "/content/items-1.json"
        self.private, self.hidden_characters, self.faults, self.requests = set(), set(), {}, []
        self._lock, self.closing = threading.Lock(), threading.Event()
        for report in reports:
            self.add(report)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock, self._server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}/Platform"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, report):
        content = report["Response"]
        id = content["activityDetails"]["instanceId"]
        self.reports[id] = report
        for entry in content["entries"]:
            account = entry["player"]["destinyUserInfo"]
            self.accounts[account["bungieGlobalDisplayName"], account["bungieGlobalDisplayNameCode"]] = (
                account
            )
            # Everyone's matches are spread over two characters.
            line = {name: content[name] for name in ("period", "activityDetails")}
            self.histories[account["membershipId"]][str(100 + int(id) % 2)].insert(0, line)

    def name_of(self, id):
        return next(
            f"{name}#{code:04}" for (name, code), own in self.accounts.items() if own["membershipId"] == id
        )

    def matches_of(self, *ids):
        lines = (line for id in ids for own in self.histories[id].values() for line in own)
        return {line["activityDetails"]["instanceId"] for line in lines}

    def asked(self, part):
        return [request.path for request in self.requests if part in request.path]

    def fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            return next(
                (due.pop(0) for part, due in self.faults.items() if due and part in request.path), None
            )

    def reply(self, request, body):
        path, query = urlsplit(request.path).path, parse_qs(urlsplit(request.path).query)
        if path == self.items_path:
            return 200, json.dumps(items()).encode(), {}
        if request.key != KEY:
            return error(2101, "ApiInvalidOrExpiredKey", http=500)
        path = path.removeprefix("/Platform/Destiny2")
        if path == "/Manifest/":
            paths = {"en": {"DestinyInventoryItemDefinition": self.items_path}}
            return success({"version": "1", "jsonWorldComponentContentPaths": paths})
        if path == "/SearchDestinyPlayerByBungieName/-1/":
            asked = json.loads(body)
            found = self.accounts.get((asked["displayName"], asked["displayNameCode"]))
            return success([found] if found else [])
        if found := re.fullmatch(r"/\d/Profile/(\d+)/", path):
            data = (
                {}
                if found[1] in self.hidden_characters
                else {"data": {id: {} for id in self.histories[found[1]]}}
            )
            return success({"characters": data | {"privacy": 1}})
        if found := re.fullmatch(r"/\d/Account/(\d+)/Character/(\d+)/Stats/Activities/", path):
            if found[1] in self.private:
                return error(1665, "DestinyPrivacyRestriction", http=500)
            mode, start = int(query["mode"][0]), int(query["page"][0]) * self.page_size
            lines = [
                line
                for line in self.histories[found[1]][found[2]]
                if mode in line["activityDetails"]["modes"]
            ]
            page = lines[start : start + self.page_size]
            return success({"activities": page} if page else {})
        if found := re.fullmatch(r"/Stats/PostGameCarnageReport/(\d+)/", path):
            report = self.reports.get(found[1])
            return (
                (200, json.dumps(report).encode(), {})
                if report
                else error(1653, "DestinyPGCRNotFound", http=404)
            )
        return 404, b"<html>Not found</html>", {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        mock, request = self.server.mock, Request(self.path, self.headers.get("X-API-Key"))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = mock.fault_for(request)
        self.close_connection = fault in ("hang", "drop")
        if fault == "hang":
            mock.closing.wait()
            return
        status, body, headers = fault if isinstance(fault, tuple) else mock.reply(request, sent)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
