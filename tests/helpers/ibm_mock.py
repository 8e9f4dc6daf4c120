"""IBM's HTTP service on loopback, as the real client sees it. `ibm_chip` runs its jobs."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from helpers.ibm_chip import Chip, Program

TOKEN = "an-api-key-that-must-stay-secret"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/0:1::"
OTHER_CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/0:2::"
INSTANCE_NAMES = {CRN: "open", OTHER_CRN: "group"}
NAME = "ibm_loopback"
SUBMISSIONS_A_MINUTE = 5
_FREE = {"metadata": {"pricing": {"type": "free"}}}


def _jwt():
    claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Clock:
    """Stands in for the `time` module. Sleeping moves it on, and takes `speed` times less."""

    strftime = staticmethod(time.strftime)
    gmtime = staticmethod(time.gmtime)

    def __init__(self, speed=1000):
        self.speed = speed
        self.slept = 0.0

    def time(self):
        return time.time() + self.slept

    def sleep(self, seconds):
        time.sleep(seconds / self.speed)
        self.slept += seconds * (1 - 1 / self.speed)


class Service(ThreadingHTTPServer):
    """The service, which a test steers through its attributes.

    Attributes:
        jobs: What was posted, by id. "cost" is a job's cap, and "usage" its bill once it has run.
        chip: The device; `use` puts another in its place.
        clock: What the rate limit goes by.
        rate_limit: The most submissions in a minute; `turned_away` counts those beyond it.
        allowances: Each instance's seconds, or None for no limit. Once they are spent, jobs wait.
        slowdown: How many times longer than the chip's figures say that jobs take.
        readout_errors: The chance of misreading a bit, for each job in turn, over and over.
        simulate: False gives all bits as 0, at once.
        accounting: False leaves each job's usage pending.
        faults: Each spoils one submission: "drop", "fail", an HTTP status, or a final state.
        outages: How many of the next GETs about jobs fail.
        broken: The parts that always fail, of "list", "metrics" and "usage".
        hold: Whether jobs stay in the queue.
        listing: False lists no job.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jwt = _jwt()
        self.jobs = {}
        self.use(FakeManilaV2)
        self.clock = Clock()
        self.rate_limit = SUBMISSIONS_A_MINUTE
        self.turned_away = 0
        self.allowances = {CRN: None}
        self.slowdown = 1
        self.readout_errors = [0.0]
        self.simulate = True
        self.accounting = True
        self.faults = []
        self.outages = 0
        self.broken = set()
        self.hold = False
        self.listing = True
        self.sessions = 0
        self.batches_expire = True
        self._submitted_at = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def use(self, fake):
        """Serve the device of one of IBM's classes of fake backend, such as FakeFez."""
        self.chip = Chip(fake, NAME)

    @property
    def tags(self):
        """The tag of each job that was posted."""
        return [tag for job in self.jobs.values() for tag in job["tags"][-1:]]

    @property
    def shots(self):
        """The shots of the jobs that ran."""
        return sum(job.get("shots", 0) for job in self.jobs.values())

    @property
    def bill(self):
        """The seconds of the jobs that ran."""
        return sum(job.get("usage", 0) for job in self.jobs.values())

    @property
    def caps(self):
        """The cap of each job that was posted."""
        return [job["cost"] for job in self.jobs.values()]

    def post_job(self, body, instance):
        fault = self.faults.pop(0) if self.faults else None
        now = self.clock.time()
        if fault == 429 or sum(now - each < 60 for each in self._submitted_at) >= self.rate_limit:
            if fault != 429:
                self.faults.insert(0, fault)
            self.turned_away += 1
            return 429, {"errors": [f"Too many requests from {TOKEN} with {self.jwt}"]}
        self._submitted_at.append(now)
        job_id = f"job{len(self.jobs)}"
        job = body | {"id": job_id, "program": {"id": body["program_id"]}, "instance": instance}
        job.setdefault("tags", [])
        job["state"] = {"status": "Queued"}
        if objection := self.chip.objection(Program(body["params"])):
            job["state"] = ended("Failed", 1517, objection)
        elif fault == "fail" or (body.get("session_id") and self.batches_expire):
            job["state"] = ended("Failed", 9, f"No luck for {TOKEN}")
        elif isinstance(fault, dict):
            job["state"] = fault
        self.jobs[job_id] = job
        reply = {"id": job_id, "backend": NAME}
        if fault == "drop":
            return None, reply
        return (504 if fault == 504 else 200), reply

    def look_at(self, job):
        """A job starts at its second look, so that twins can be cancelled in time."""
        waits = self.hold or self.usage(job.get("instance", CRN))["usage_limit_reached"]
        job["looks"] = job.get("looks", 0) + (not waits)
        if job["state"]["status"] == "Queued" and job["looks"] > 1:
            self._run(job)
        return _summary(job)

    def _run(self, job):
        program = Program(job["params"])
        seconds = self.slowdown * self.chip.seconds(program)
        job["usage"] = min(seconds, job.get("cost") or seconds)
        if job["usage"] < seconds:
            job["state"] = ended("Cancelled", 1305, "RAN TOO LONG")
            return
        number = int(job["id"][3:])
        readout_error = self.readout_errors[number % len(self.readout_errors)]
        job["shots"] = program.total
        job["result"] = self.chip.result(program, number, readout_error, self.simulate)
        job["state"] = {"status": "Completed"}

    def usage(self, instance):
        own = [job for job in self.jobs.values() if job.get("instance", CRN) == instance]
        consumed = sum(job.get("usage", 0) for job in own)
        limit = self.allowances[instance]
        usage = {"usage_consumed_seconds": consumed, "usage_limit_reached": False}
        if limit is not None:
            usage |= {"usage_limit_seconds": limit, "usage_limit_reached": consumed >= limit}
        return usage

    def metrics(self, job):
        if not self.accounting or job["state"]["status"] == "Queued":
            return {"usage": {"status": "pending"}}
        return {"usage": {"status": "completed", "qpu_charge_time_seconds": job.get("usage", 0)}}

    def answer(self, method, words, query, body, instance):
        match method, words:
            case "POST", ["identity", "token"]:
                return 200, {"access_token": self.jwt, "expiration": int(time.time()) + 3600}
            case "POST", ["v3", "resources", "search"]:
                return 200, {"items": list(map(_instance, self.allowances))}
            case "GET", [*_, "plan"]:
                return 200, {"overview_ui": {"en": {"display_name": "Open"}}} | _FREE
            case "GET", ["backends"]:
                return 200, {"devices": [{"name": NAME}]}
            case "GET", ["backends", _, "configuration"]:
                return 200, self.chip.configuration
            case "GET", ["backends", _, "properties"]:
                return 200, self.chip.properties
            case "GET", ["backends", _, "status"]:
                return 200, {"state": True, "status": "active", "length_queue": 0}
            case "GET", [*_, part] if part in self.broken:
                return 403, {"errors": [f"Not for {TOKEN}"]}
            case "GET", ["instances", "usage"]:
                return 200, self.usage(instance)
            case "POST", ["sessions"]:
                self.sessions += 1
                return 200, {"id": "batch"}
            case "POST", ["jobs"]:
                return self.post_job(json.loads(body), instance)
            case "GET", ["jobs", *_] if self.outages:
                self.outages -= 1
                return 429, {"errors": ["Too many requests"]}
            case "GET", ["jobs"] if "list" in self.broken:
                return 429, {"errors": ["Too many requests"]}
            case "GET", ["jobs"]:
                tagged = [j for j in self.jobs.values() if set(query["tags"]) <= set(j["tags"])]
                found = list(map(_summary, tagged)) if self.listing else []
                return 200, {"jobs": found, "count": len(found)}
            case "GET", ["jobs", job_id]:
                return 200, self.look_at(self.jobs[job_id])
            case "GET", ["jobs", job_id, "results"]:
                return 200, self.jobs[job_id].get("result", "")
            case "GET", ["jobs", job_id, "metrics"]:
                return 200, self.metrics(self.jobs[job_id])
            case "POST", ["jobs", job_id, "cancel"]:
                if self.jobs[job_id]["state"]["status"] != "Queued":
                    return 409, {}
                self.jobs[job_id]["state"] = {"status": "Cancelled"}
        return 200, {}


def ended(status, code, reason="Out of time"):
    """Return the state of a job that went wrong."""
    return {"status": status, "reason": reason, "reason_code": code}


def _instance(crn):
    plan = {"doc": {"extensions": {"plan": 1}}, "service_plan_unique_id": "plan"}
    return {"crn": crn, "name": INSTANCE_NAMES[crn], "tags": []} | plan


def _summary(job):
    return {key: job[key] for key in ("id", "backend", "program", "state", "tags")}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlparse(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        words = url.path.strip("/").split("/")
        instance = self.headers["Service-CRN"]
        code, reply = self.server.answer(self.command, words, parse_qs(url.query), body, instance)
        if code is not None:
            text = json.dumps(reply).encode()
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
