"""The game's own server: it hands out the page, and a token for each player. See README.md."""

import argparse
import json
import os
import secrets
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwise.client import Client, ServiceError

HERE = Path(__file__).parent
FILES = {
    "/": ("index.html", "text/html"),
    "/game.js": ("game.js", "text/javascript"),
    "/quests.json": ("quests.json", "application/json"),
}


def game_server(service: str, key: str, port: int, timeout: float = 1) -> ThreadingHTTPServer:
    playwise = Client(service, key, timeout=timeout, retries=0, flush_seconds=None)
    try:
        playwise.put_quests(json.loads((HERE / "quests.json").read_text(encoding="utf-8")))
    except ServiceError as error:
        print(f"The catalog was not sent, so the game will use its own order. {error.cause}")

    # A real game knows its players from its own login. A browser must never choose its own id.
    players: dict[str, str] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if (path := self.path.partition("?")[0]) not in FILES:
                self.send_error(404)
                return
            name, kind = FILES[path]
            self.reply(kind, (HERE / name).read_bytes())

        def do_POST(self) -> None:
            cookie = SimpleCookie(self.headers.get("Cookie", "")).get("guest")
            guest = cookie.value if cookie and cookie.value in players else secrets.token_hex(16)
            player_id = players.setdefault(guest, f"guest-{secrets.token_hex(4)}")
            try:
                token = playwise.token(player_id)
            except ServiceError:
                token = None
            session = {"service": service, "player_id": player_id, "token": token}
            self.reply(
                "application/json", json.dumps(session).encode(), f"guest={guest}; HttpOnly; SameSite=Strict"
            )

        def reply(self, kind: str, body: bytes, cookie: str | None = None) -> None:
            self.send_response(200)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            if cookie:
                self.send_header("Set-Cookie", cookie)
            self.end_headers()
            self.wfile.write(body)

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve the example game. PLAYWISE_KEY holds a server key.")
    parser.add_argument("--service", default="http://127.0.0.1:8000")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    if not os.environ.get("PLAYWISE_KEY"):
        parser.error("set PLAYWISE_KEY to the secret from: playwise keys --add server")
    with game_server(arguments.service, os.environ["PLAYWISE_KEY"], arguments.port) as server:
        print(f"Play at http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
