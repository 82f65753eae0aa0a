"""A client for the app's HTTP API on loopback, which sends the same requests as its page."""

import http.client
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit


def wait_until(condition: Callable[[], Any], seconds: float = 150) -> Any:
    """Returns the first true result. The timeout is long, and only ends a run that has already failed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)
    return result


class AppClient:
    def __init__(self, address: str) -> None:
        self.address = urlsplit(address)

    def connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address.netloc, timeout=100)

    def send(self, method: str, path: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        """Returns the status and the content. A path that starts with / is sent without the secret."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
        connection = self.connection()
        connection.request(method, path if path.startswith("/") else self.address.path + path, body, headers)
        response = connection.getresponse()
        content = response.read()
        connection.close()
        is_json = response.headers["Content-Type"] == "application/json"
        return response.status, json.loads(content) if is_json else content

    def ok(self, method: str, path: str, body: Any = None) -> Any:
        status, content = self.send(method, path, body)
        assert status == 200, content
        return content

    def upload(self, file: Path, name: str | None = None, into: str | None = None) -> str:
        path = f"recordings/{into}/views" if into else "recordings"
        return self.ok("POST", f"{path}?{urlencode({'name': name or file.name})}", file.read_bytes())["id"]

    def recording(self, id_: str) -> dict[str, Any]:
        return next(item for item in self.ok("GET", "state")["recordings"] if item["id"] == id_)

    def wait_for_step(self, id_: str, kind: str) -> dict[str, Any]:
        """Returns a step once it has finished or failed, or the tracking step if that failed first."""

        def step() -> dict[str, Any] | None:
            steps = self.recording(id_)["steps"]
            failed = (state for state in (steps[kind], steps["tracking"]) if state.get("failure"))
            return steps[kind] if "url" in steps[kind] else next(failed, None)

        return wait_until(step)

    def result(self, id_: str, kind: str) -> Any:
        step = self.wait_for_step(id_, kind)
        assert "url" in step, step
        return self.ok("GET", step["url"])

    def download(self, id_: str, name: str) -> Any:
        self.ok("PUT", f"recordings/{id_}/downloads/{name}")
        return self.result(id_, f"download-{name}")
