"""IBM's HTTP service on loopback, as the real client sees it. Jobs run on ideal Aer."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0.models import ParamsModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

TOKEN = "an-api-key-that-must-stay-secret"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/0:1::"
NAME = "ibm_loopback"


def _jwt():
    claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims, "unsigned"))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def _device_file(name):
    text = (Path(FakeManilaV2.dirname) / name).read_text()
    return json.loads(text) | {"backend_name": NAME}


def _result(params, seed):
    program, _ = quantum_program_from_2_0(ParamsModel.model_validate(params))
    data = []
    for index, item in enumerate(program.items):
        values = item.circuit_arguments if item.circuit.parameters else None
        sampler = SamplerV2(seed=10**6 * (1000 * seed + index))
        (pub,) = sampler.run([(item.circuit, values)], shots=program.shots).result()
        tensors = {
            name: CompressedTensorModel.from_numpy(bits.to_bool_array("little"))
            for name, bits in pub.data.items()
        }
        results = {name: tensor.model_dump(mode="json") for name, tensor in tensors.items()}
        data.append({"results": results, "metadata": {}})
    echoed = {key: params["quantum_program"][key] for key in ("passthrough_data", "semantic_role")}
    shots = program.shots * sum(int(np.prod(item.shape)) for item in program.items)
    return shots, {
        "schema_version": "v2.0",
        "data": data,
        "metadata": {"chunk_timing": []},
    } | echoed


class Service(ThreadingHTTPServer):
    """Each of `faults` spoils one submission: "drop", "fail", or a code. `outages` spoils GETs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.jwt = f"http://127.0.0.1:{self.server_port}", _jwt()
        self.jobs, self.faults, self.outages, self.hold, self.listing = {}, [], 0, False, True
        self.sessions, self.batches_expire = 0, True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def tags(self):
        """The tag of each job that was posted."""
        return [tag for job in self.jobs.values() for tag in job["tags"][-1:]]

    @property
    def shots(self):
        """The shots of the jobs that ran."""
        return sum(job.get("shots", 0) for job in self.jobs.values())

    def post_job(self, body):
        fault = self.faults.pop(0) if self.faults else None
        if fault == 429:
            return 429, {"errors": [f"Too many requests from {TOKEN} with {self.jwt}"]}
        job_id = f"job{len(self.jobs)}"
        job = body | {"id": job_id, "program": {"id": body["program_id"]}}
        job.setdefault("tags", [])
        job["state"] = {"status": "Queued"}
        if fault == "fail" or (body.get("session_id") and self.batches_expire):
            job["state"] = {"status": "Failed", "reason": f"No luck for {TOKEN}", "reason_code": 9}
        if fault in (1304, 1305):
            status = "Failed" if fault == 1304 else "Cancelled"
            job["state"] = {"status": status, "reason": "Out of time", "reason_code": fault}
        self.jobs[job_id] = job
        return {"drop": None, 504: 504}.get(fault, 200), {"id": job_id, "backend": NAME}

    def look_at(self, job):
        """A job starts at its second look, so that twins can be cancelled in time."""
        job["looks"] = job.get("looks", 0) + (not self.hold)
        if job["state"]["status"] == "Queued" and job["looks"] > 1:
            job["shots"], job["result"] = _result(job["params"], int(job["id"][3:]))
            job["state"] = {"status": "Completed"}
        return _summary(job)

    def answer(self, method, words, query, body):
        match method, words:
            case "POST", ["identity", "token"]:
                return 200, {"access_token": self.jwt, "expiration": int(time.time()) + 3600}
            case "POST", ["v3", "resources", "search"]:
                item = {"crn": CRN, "name": "open", "doc": {"extensions": {"plan": 1}}}
                return 200, {"items": [item | {"service_plan_unique_id": "plan", "tags": []}]}
            case "GET", ["backends"]:
                return 200, {"devices": [{"name": NAME}]}
            case "GET", ["backends", _, "configuration"]:
                return 200, _device_file(FakeManilaV2.conf_filename)
            case "GET", ["backends", _, "properties"]:
                return 200, _device_file(FakeManilaV2.props_filename)
            case "GET", ["backends", _, "status"]:
                return 200, {"state": True, "status": "active", "length_queue": 0}
            case "POST", ["sessions"]:
                self.sessions += 1
                return 200, {"id": "batch"}
            case "POST", ["jobs"]:
                return self.post_job(json.loads(body))
            case "GET", ["jobs", *_] if self.outages:
                self.outages -= 1
                return 429, {"errors": ["Too many requests"]}
            case "GET", ["jobs"]:
                tagged = [j for j in self.jobs.values() if set(query["tags"]) <= set(j["tags"])]
                found = list(map(_summary, tagged)) * self.listing
                return 200, {"jobs": found, "count": len(found)}
            case "GET", ["jobs", job_id]:
                return 200, self.look_at(self.jobs[job_id])
            case "GET", ["jobs", job_id, "results"]:
                return 200, self.jobs[job_id].get("result", "")
            case "POST", ["jobs", job_id, "cancel"]:
                if self.jobs[job_id]["state"]["status"] != "Queued":
                    return 409, {}
                self.jobs[job_id]["state"] = {"status": "Cancelled"}
        return 200, {}


def _summary(job):
    return {key: job[key] for key in ("id", "backend", "program", "state", "tags")}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlparse(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        words = url.path.strip("/").split("/")
        code, reply = self.server.answer(self.command, words, parse_qs(url.query), body)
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
