"""200 scripted participants at once on the participant site, with one kill -9 on the way.

    python benchmarks/site_load.py [--participants 200] [--pauses 0 2]

Starts its own server on loopback, with a temporary database. Each run stops after five minutes.
Latency is wall time, from sending a form to having the whole next page, which takes two requests.
"""

import _harness  # isort: skip

import argparse
import http.client
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from fairkit.studies.bidding import StudyDesign, export_study
from fairkit.studies.bidding.site._questions import ATTENTION, BACKGROUND, qualification

MOST_SECONDS = 300
QUESTIONS = [*BACKGROUND, *ATTENTION.values(), *qualification(StudyDesign.builtin())]
ANSWERS = {q.name: q.right or q.options[0] for q in QUESTIONS if q.options} | {"consent": "yes"}


class Server:
    def __init__(self, db):
        self.db, self.port = db, 0
        self.start()

    def start(self):
        command = ["-m", "fairkit", "bidding", "serve", "--db", self.db, "--port", str(self.port)]
        self.process = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE)
        self.port = int(re.search(rb":(\d+)/", self.process.stdout.readline())[1])

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Participant:
    """Sends a request again, as a person would reload, until the server answers."""

    def __init__(self, number, port, pause, deadline):
        self.id, self.pause, self.deadline = f"load{number}", pause, deadline
        self.rng = random.Random(number)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self.headers = {"Content-Type": "application/x-www-form-urlencoded"}
        self.acknowledged, self.latencies, self.retries = [], [], 0

    def take_part(self):
        path = f"/?PROLIFIC_PID={self.id}"
        page = self.send(path, None, expect=200)
        while 'id="code"' not in page:
            time.sleep(self.rng.uniform(0, 2 * self.pause))
            form = ANSWERS | dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
            # A new amount each time, so that a task asked twice cannot hide a lost bid.
            form["bid"] = self.rng.randrange(2000, 20000) / 100
            start, retries = time.perf_counter(), self.retries
            self.send(path, urlencode(form), expect=303)
            if task := re.search(r"<h1>Part (\d): listing (\d+)", page):
                number = 10 * (int(task[1]) - 1) + int(task[2])
                self.acknowledged.append((self.id, number, form["bid"]))
            path = "/study"
            page = self.send(path, None, expect=200)
            if retries == self.retries:
                self.latencies.append(time.perf_counter() - start)
        self.connection.close()

    def send(self, path, body, *, expect):
        while time.monotonic() < self.deadline:
            try:
                self.connection.request("POST" if body else "GET", path, body, self.headers)
                response = self.connection.getresponse()
                page = response.read().decode()
            except (OSError, http.client.HTTPException):
                self.connection.close()
                self.retries += 1
                time.sleep(self.rng.uniform(0.5, 1))
                continue
            if response.status != expect:
                raise RuntimeError(f"{path} gave {response.status}, not {expect}")
            if cookie := response.getheader("Set-Cookie"):
                self.headers["Cookie"] = cookie.split(";")[0]
            return page
        raise TimeoutError(f"{self.id} did not finish in {MOST_SECONDS} s")


def run(db, n_participants, pause):
    server = Server(db)
    deadline = time.monotonic() + MOST_SECONDS
    people = [Participant(n, server.port, pause, deadline) for n in range(n_participants)]
    try:
        with ThreadPoolExecutor(n_participants) as pool:
            start = time.perf_counter()
            visits = [pool.submit(person.take_part) for person in people]
            made = 0
            while made < 10 * n_participants and not all(visit.done() for visit in visits):
                time.sleep(0.05)
                made = sum(len(person.acknowledged) for person in people)
            server.kill()
            killed = time.perf_counter()
            server.start()
            down = time.perf_counter() - killed
            for visit in visits:
                visit.result()
            seconds = time.perf_counter() - start - down
    finally:
        server.kill()

    latencies = 1000 * np.concatenate([person.latencies for person in people])
    median, p95, p99, most = np.percentile(latencies, [50, 95, 99, 100])
    print(
        f"\n{n_participants} participants who pause {pause:g} s a page on average\n"
        f"  kill -9 after {made:,} bids, back in {down:.1f} s; "
        f"{sum(person.retries > 0 for person in people)} had to reload\n"
        f"  {len(latencies):,} undisturbed pages in {seconds:.0f} s, "
        f"{len(latencies) / seconds:.0f} a second\n"
        f"  latency in ms: median {median:.0f}, 95% {p95:.0f}, 99% {p99:.0f}, most {most:.0f}"
    )
    return check(db, people)


def check(db, people):
    export = export_study(db)
    rows = export.responses.merge(export.bonuses[["participant", "platform_id"]])
    stored = Counter(zip(rows["platform_id"], rows["task"], rows["bid"], strict=True))
    acknowledged = Counter(bid for person in people for bid in person.acknowledged)
    arms = export.background["treatment"].value_counts()
    with closing(sqlite3.connect(db)) as connection:
        integrity = connection.execute("PRAGMA integrity_check").fetchall()
    print(f"  {acknowledged.total():,} bids acknowledged, {stored.total():,} stored")
    faults = {
        "acknowledged bids lost or changed": (acknowledged - stored).total(),
        "bids doubled or never sent": (stored - acknowledged).total(),
        "participants not finished": len(people) - export.bonuses["finished"].sum(),
        "imbalance beyond one participant": max(0, arms.max() - arms.min() - 1),
        "faults in the database file": sum(row != ("ok",) for row in integrity),
    }
    for name, count in faults.items():
        _harness.target(name, count, at_most=0)
    return not any(faults.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--participants", type=int, default=200)
    parser.add_argument("--pauses", type=float, nargs="+", default=[0, 2], metavar="SECONDS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = [
            run(Path(folder, f"{number}.sqlite"), options.participants, pause)
            for number, pause in enumerate(options.pauses)
        ]
    sys.exit(not all(passed))
