"""A local S3 server that counts its requests, and is slow or fails on demand.

It has a process of its own, since Arrow makes some requests while it holds the GIL.
"""

import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from unittest import mock

_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


class _Faulty:
    def __init__(self, application):
        self.application = application
        self.rules = {}
        self.requests = []
        self.lock = threading.Lock()

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] == "/_rules":
            self.rules = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
            requests, self.requests = self.requests, []
            start_response("200 OK", [])
            return [json.dumps(requests).encode()]
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
        self.requests.append(request)
        time.sleep(self.rules.get("delay", 0))
        with self.lock:  # moto's own listing is not safe beside a write
            if self.rules.get("times") and re.search(self.rules["failing"], request):
                self.rules["times"] -= 1
                start_response("503 Slow Down", [])
                return [_SLOW_DOWN]
            return list(self.application(environ, start_response))


@dataclass
class S3Server:
    port: int
    bucket: str

    @property
    def uri(self):
        return f"s3://{self.bucket}"

    @property
    def environment(self):
        """All that a client needs, so that it looks for nothing anywhere else."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def _put(self, path, body):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("PUT", path, body)
        with connection.getresponse() as response:
            assert response.status == 200
            return response.read()

    def make_bucket(self):
        self._put(f"/{self.bucket}", b"")

    def behave(self, delay=0.0, failing="", times=0):
        """From now on, wait before each request, and answer 503 to some that match. Returns the requests till now."""
        return json.loads(self._put("/_rules", json.dumps({"delay": delay, "failing": failing, "times": times})))


@contextmanager
def s3_server():
    """The bucket's name is new each time, since a process remembers the endpoint of each bucket."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE) as process:
        try:
            server = S3Server(int(process.stdout.readline()), f"corpora-{uuid.uuid4().hex[:8]}")
            server.make_bucket()
            with mock.patch.dict(os.environ, server.environment):
                yield server
        finally:
            process.terminate()


def _serve():
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.disable(logging.ERROR)
    server = make_server("127.0.0.1", 0, _Faulty(create_backend_app("s3")), threaded=True)
    print(server.port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    _serve()
