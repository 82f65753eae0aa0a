"""Runs the given `kinetrace app` command, and prints the seconds until its page has been served."""

import subprocess
import sys
import time
import urllib.request


def fetch_page(address: str) -> bytes:
    """No proxy is used, because the address is on loopback."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as response:
        return response.read()


if __name__ == "__main__":
    start = time.perf_counter()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as app:
        try:
            fetch_page(app.stdout.readline().split()[-1])
            print(time.perf_counter() - start)
        finally:
            app.terminate()
