"""A fake network camera on the loopback interface, which sends Motion JPEG."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2

PASSWORD = "s3cret-word"


@contextmanager
def serve_mjpeg(image):
    """Sends the same image repeatedly, so that dropped frames do not matter. Yields the URL."""
    unplugged, jpeg = threading.Event(), cv2.imencode(".jpg", image[..., ::-1])[1].tobytes()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if self.headers["Authorization"] else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(ConnectionError):
                while self.headers["Authorization"] and not unplugged.wait(1 / 15):
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")

    with HTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://coach:{PASSWORD}@127.0.0.1:{server.server_port}/video?key={PASSWORD}"
        finally:
            unplugged.set()
            server.shutdown()
