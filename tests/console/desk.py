"""A running console, and what its tests do to it."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from rig import Process, wait_until

HERE = Path(__file__).parent
ENV = {name: value for name, value in os.environ.items() if not name.startswith("QUORUMBUS_")}
BATCH = {"content-type": "application/cloudevents-batch+json"}
STRUCTURED = {"content-type": "application/cloudevents+json"}
PASSWORD = "pass:wörd "
ACCOUNT = 2**53 + 1  # no float holds it

_ids = itertools.count()


def event(type, subject, data=None, **more):
    identity = {"specversion": "1.0", "id": f"e{next(_ids)}", "source": "/test"}
    return identity | {"type": type, "subject": subject, "data": data} | more


def quorumbus(*arguments, **options):
    command = [sys.executable, "-m", "quorumbus", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=ENV, cwd=HERE, timeout=120, **options)


class Desk(Process):
    """`quorumbus dev` or `quorumbus serve`, on a free port."""

    def __init__(self, *arguments, folder, auth=None):
        command = [sys.executable, "-m", "quorumbus", *arguments, "--port", 0]
        super().__init__(command, folder / f"{arguments[0]}.log", env=ENV, cwd=HERE, ready=lambda: self.url)
        self._auth = auth

    @property
    def url(self):
        found = re.search(r"The console is at (\S+)\n", self.log)
        return found and found[1]

    def __enter__(self):
        self.start()
        self.http = httpx.Client(base_url=self.url, auth=self._auth, trust_env=False, timeout=60)
        return self

    def __exit__(self, *_):
        self.http.close()
        assert self.stop() == 0, self.log
        assert "Exception in ASGI" not in self.log

    def get(self, path, **query):
        response = self.http.get(f"/api/{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def publish(self, *events):
        response = self.http.post("/api/events", json=events, headers=BATCH)
        assert (response.status_code, response.json()) == (202, {"accepted": len(events)})

    def case(self, definition, key, until=lambda view: True):
        def ready():
            response = self.http.get("/api/case", params={"definition": definition, "key": key})
            return response.status_code == 200 and until(response.json()) and response.json()

        return wait_until(ready, f"{definition} {key}")

    def ended(self, definition, key):
        return self.case(definition, key, lambda view: view["explanation"]["ended"])["explanation"]

    def payment(self, key):
        self.publish(event("payment.prepared", key, {"maker": "maker", "account": ACCOUNT}))
        return self.case("payment", key, lambda view: view["approvals"])["approvals"][0]

    def vote(self, key, auth=httpx.USE_CLIENT_DEFAULT, **given):
        vote = {"definition": "payment", "key": key, "item": "release", "outcome": "approve"}
        return self.http.post("/api/votes", json=vote | given, auth=auth)

    def has_case(self, definition, key):
        """Asked after an event of its own has gone through, so that none is still under way."""
        self.payment(f"after-{next(_ids)}")
        return bool(self.get("cases", definition=definition, key=key)["cases"])
