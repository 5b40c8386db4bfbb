"""Scripted participants at once on the participant site, with one kill -9 on the way.

    python benchmarks/site_load.py [--participants 200] [--pauses 0 2]
    python benchmarks/site_load.py --postgresql [--participants 500] [--pauses 2]

On SQLite there is one server process, which is killed and started again. On PostgreSQL each
request goes to either of two processes, one is killed for good, and a tenth more people arrive
than there are places.

Everything runs on loopback, with a temporary database. Each run stops after `--seconds`. Latency
is wall time, from sending a form to having the whole next page, which takes two requests.
"""

import _harness  # isort: skip

import argparse
import http.client
import random
import re
import runpy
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
import psutil

from fairkit.studies.bidding import StudyDesign, export_study
from fairkit.studies.bidding.site._questions import ATTENTION, BACKGROUND, qualification

ROOT = Path(__file__).resolve().parents[1]
QUESTIONS = [*BACKGROUND, *ATTENTION.values(), *qualification(StudyDesign.builtin())]
ANSWERS = {q.name: q.right or next(iter(q.options)) for q in QUESTIONS if q.options}
ANSWERS["consent"] = "yes"


class Server:
    def __init__(self, db, places):
        self.db, self.places, self.port, self.cpu_seconds = db, places, 0, 0
        self.start()

    def start(self):
        flags = ["--db", self.db, "--port", self.port, "--max-participants", self.places]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "fairkit", "bidding", "serve", *map(str, flags)],
            stdout=subprocess.PIPE,
        )
        self.port = int(re.search(rb":(\d+)/", self.process.stdout.readline())[1])
        self.cpu_seconds -= self.cpu_so_far()

    def cpu_so_far(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def kill(self):
        if self.process.poll() is None:
            self.cpu_seconds += self.cpu_so_far()
            self.process.kill()
            self.process.communicate()


class Participant:
    """Sends a request again, as a person would reload, until a server answers."""

    def __init__(self, number, ports, pause, deadline):
        self.id, self.pause, self.deadline = f"load{number}", pause, deadline
        self.rng = random.Random(number)
        self.connections = [http.client.HTTPConnection("127.0.0.1", p, timeout=60) for p in ports]
        self.headers = {"Content-Type": "application/x-www-form-urlencoded"}
        self.acknowledged, self.latencies, self.retries, self.pages = [], [], 0, 0

    def take_part(self):
        path = f"/?PROLIFIC_PID={self.id}"
        page = self.send(path, None, expect=200)[1]
        while 'id="code"' not in page and "This study is full" not in page:
            time.sleep(self.rng.uniform(0, 2 * self.pause))
            form = ANSWERS | dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
            # A new amount each time, so that a task asked twice cannot hide a lost bid.
            form["bid"] = self.rng.randrange(2000, 20000) / 100
            start, retries = time.perf_counter(), self.retries
            path = self.send(path, urlencode(form), expect=303)[0]
            if task := re.search(r"<h1>Part (\d): listing (\d+)", page):
                number = 10 * (int(task[1]) - 1) + int(task[2])
                self.acknowledged.append((self.id, number, form["bid"]))
            page = self.send(path, None, expect=200)[1]
            self.pages += 1
            if retries == self.retries:
                self.latencies.append(time.perf_counter() - start)
        for connection in self.connections:
            connection.close()

    def send(self, path, body, *, expect):
        while time.monotonic() < self.deadline:
            connection = self.rng.choice(self.connections)
            try:
                connection.request("POST" if body else "GET", path, body, self.headers)
                response = connection.getresponse()
                page = response.read().decode()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                self.retries += 1
                if isinstance(error, ConnectionRefusedError) and len(self.connections) > 1:
                    self.connections.remove(connection)  # as a load balancer would
                time.sleep(self.rng.uniform(0.5, 1))
                continue
            if response.status != expect:
                raise RuntimeError(f"{path} gave {response.status}, not {expect}")
            if cookie := response.getheader("Set-Cookie"):
                self.headers["Cookie"] = cookie.split(";")[0]
            return response.getheader("Location"), page
        raise TimeoutError(f"{self.id} did not finish in time")


def run(db, options, pause):
    """Gives whether every answer is right."""
    places = options.participants
    servers = [Server(db, places) for _ in range(2 if options.postgresql else 1)]
    ports, deadline = [server.port for server in servers], time.monotonic() + options.seconds
    arrivals = places + places // 10 * options.postgresql
    people = [Participant(n, ports, pause, deadline) for n in range(arrivals)]
    try:
        with ThreadPoolExecutor(arrivals) as pool:
            start = time.perf_counter()
            visits = [pool.submit(person.take_part) for person in people]
            made = 0
            while made < 10 * places and not all(visit.done() for visit in visits):
                time.sleep(0.05)
                made = sum(len(person.acknowledged) for person in people)
            servers[0].kill()
            killed = time.perf_counter()
            if not options.postgresql:
                servers[0].start()
            down = time.perf_counter() - killed
            for visit in visits:
                visit.result()
            seconds = time.perf_counter() - start - down
    finally:
        for server in servers:
            server.kill()

    latencies = 1000 * np.concatenate([person.latencies for person in people])
    median, p95, p99, most = np.percentile(latencies, [50, 95, 99, 100])
    cpu = sum(server.cpu_seconds for server in servers) / sum(person.pages for person in people)
    print(
        f"\n{arrivals} arrivals for {places} places, who pause {pause:g} s a page\n"
        f"  kill -9 after {made:,} bids; {sum(p.retries > 0 for p in people)} had to reload\n"
        f"  {len(latencies):,} undisturbed pages in {seconds:.0f} s, "
        f"{len(latencies) / seconds:.0f} a second; {1000 * cpu:.2f} ms of server CPU a page\n"
        f"  latency in ms: median {median:.0f}, 95% {p95:.0f}, 99% {p99:.0f}, most {most:.0f}"
    )
    return check(db, people, places)


def check(db, people, places):
    export = export_study(db)
    rows = export.responses.merge(export.bonuses[["participant", "platform_id"]])
    stored = Counter(zip(rows["platform_id"], rows["task"], rows["bid"], strict=True))
    acknowledged = Counter(bid for person in people for bid in person.acknowledged)
    arms = export.background["treatment"].value_counts()
    print(f"  {acknowledged.total():,} bids acknowledged, {stored.total():,} stored")
    faults = {
        "acknowledged bids lost or changed": (acknowledged - stored).total(),
        "bids doubled, or stored for someone who did not send them": (
            stored - acknowledged
        ).total(),
        "places without a finisher": places - export.bonuses["finished"].sum(),
        "entries past the cap": len(export.bonuses) - places,
        "imbalance beyond one participant": max(0, arms.max() - arms.min() - 1),
    }
    if isinstance(db, Path):
        with closing(sqlite3.connect(db)) as connection:
            rows = connection.execute("PRAGMA integrity_check").fetchall()
        faults["faults in the database file"] = sum(row != ("ok",) for row in rows)
    for name, count in faults.items():
        _harness.target(name, count, at_most=0)
    return not any(faults.values())


def measure(options, pause):
    if options.postgresql:
        helpers = runpy.run_path(str(ROOT / "tests" / "studies" / "postgresql.py"))
        with helpers["running_postgresql"](durable=True) as (address, _):
            return run(f"{address}/postgres", options, pause)
    with tempfile.TemporaryDirectory() as folder:
        return run(Path(folder, "study.sqlite"), options, pause)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument("--participants", type=int)
    parser.add_argument("--pauses", type=float, nargs="+", metavar="SECONDS")
    parser.add_argument("--seconds", type=float, default=900)
    options = parser.parse_args()
    options.participants = options.participants or (500 if options.postgresql else 200)
    pauses = options.pauses or ([2] if options.postgresql else [0, 2])
    sys.exit(sum(not measure(options, pause) for pause in pauses))
