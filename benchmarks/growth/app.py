"""Runs the command that it is given, `kinetrace app`, and prints the seconds until its page has come."""

import subprocess
import sys
import time
import urllib.request


def answer_of(address: str) -> bytes:
    """With no proxy, since the address is on loopback."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as answer:
        return answer.read()


if __name__ == "__main__":
    start = time.perf_counter()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as app:
        try:
            answer_of(app.stdout.readline().split()[-1])
            print(time.perf_counter() - start)
        finally:
            app.terminate()
