"""Talks to a server of ours on loopback, as its page would."""

import http.client
import json
import time
from urllib.parse import urlencode, urlsplit


def wait_until(found, seconds=150):
    """The first true answer. The limit is far off, and only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (answer := found()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


class AppClient:
    def __init__(self, address):
        self.address = urlsplit(address)

    def connection(self):
        return http.client.HTTPConnection(self.address.netloc, timeout=100)

    def send(self, method, path, body=None, **headers):
        """The status and the content. A path that starts with / lacks the secret."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), headers | {"Content-Type": "application/json"}
        connection = self.connection()
        connection.request(method, path if path.startswith("/") else self.address.path + path, body, headers)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        is_json = answer.headers["Content-Type"] == "application/json"
        return answer.status, json.loads(content) if is_json else content

    def ok(self, method, path, body=None):
        status, content = self.send(method, path, body)
        assert status == 200, content
        return content

    def upload(self, file, name=None, into=None):
        path = f"recordings/{into}/views" if into else "recordings"
        return self.ok("POST", f"{path}?{urlencode({'name': name or file.name})}", file.read_bytes())["id"]

    def recording(self, id_):
        return next(take for take in self.ok("GET", "state")["recordings"] if take["id"] == id_)

    def wait_for_step(self, id_, kind):
        """A step, once it is done or has failed, or once the tracking before it has failed."""

        def step():
            steps = self.recording(id_)["steps"]
            ended = (one for one in (steps[kind], steps["tracking"]) if one.get("failure"))
            return steps[kind] if "url" in steps[kind] else next(ended, None)

        return wait_until(step)

    def result(self, id_, kind):
        step = self.wait_for_step(id_, kind)
        assert "url" in step, step
        return self.ok("GET", step["url"])

    def download(self, id_, name):
        self.ok("PUT", f"recordings/{id_}/downloads/{name}")
        return self.result(id_, f"download-{name}")
