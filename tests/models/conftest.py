"""An empty model cache, and a local download server."""

import functools
import http.server
import threading

import pytest
from support.assets import CONTENT

from kinetrace.models import store
from kinetrace.models.sources import Url


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "模型 cache"
    monkeypatch.delenv("KINETRACE_MODELS", raising=False)
    monkeypatch.setattr(store, "cache_folder", lambda: folder)
    return folder


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the files `good` and `bad` on loopback, and records the requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "good").write_bytes(CONTENT)
    (tmp_path / "bad").write_bytes(CONTENT[1:])
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield (lambda name: Url(f"http://127.0.0.1:{httpd.server_port}/{name}")), requests
        httpd.shutdown()
