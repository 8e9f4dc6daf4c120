"""Another vendor's paid machine, as a BackendV2 and as a sampler. Jobs run on ideal Aer."""

from dataclasses import dataclass, field

from qiskit.primitives import BaseSamplerV2
from qiskit.providers import BackendV2, JobError, JobStatus, JobV1, Options
from qiskit.result import Result
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator


@dataclass
class Posted:
    name: str
    circuits: list
    shots: int
    status: JobStatus = JobStatus.QUEUED
    result: Result | None = None


@dataclass
class Cloud:
    """The vendor's side, which outlives a process. Each of `faults` spoils one submission.

    "drop" loses the reply, "refuse" the request, "fail" the job, and "flag" marks its result.
    """

    jobs: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    hold: bool = False
    memory: str = "hex"
    drops_unmeasured: bool = False
    reverses: bool = False

    @property
    def tags(self):
        return [job.name.rpartition("-")[0] for job in self.jobs.values()]

    @property
    def shots(self):
        """The shots of the jobs that ran."""
        ran = [job for job in self.jobs.values() if job.result and job.result.success]
        return sum(job.shots * len(job.circuits) for job in ran)

    def look_at(self, job_id):
        job = self.jobs[job_id]
        if job.status is JobStatus.QUEUED and not self.hold:
            job.result, job.status = self._run(job_id), JobStatus.DONE
        return job

    def _run(self, job_id):
        job, experiments = self.jobs[job_id], []
        for index, circuit in enumerate(job.circuits):
            seed = 10**7 * (1000 * int(job_id[3:]) + index)
            result = AerSimulator().run(circuit, shots=job.shots, memory=True, seed_simulator=seed)
            words = [word.replace(" ", "") for word in result.result().get_memory()]
            if self.drops_unmeasured:
                written = {circuit.find_bit(c).index for step in circuit.data for c in step.clbits}
                words = ["".join(w[-1 - i] for i in sorted(written, reverse=True)) for w in words]
            if self.memory != "binary":
                words = [hex(int(word, 2)) for word in words]
            data = {"counts": {word: words.count(word) for word in set(words)}}
            if self.memory:
                data["memory"] = words
            experiments.append(
                {
                    "shots": job.shots,
                    "success": True,
                    "data": data,
                    "header": {"name": circuit.name},
                }
            )
        if self.reverses:
            experiments.reverse()
        return Result.from_dict({"success": True, "results": experiments})


class VendorJob(JobV1):
    def submit(self):
        raise NotImplementedError

    def status(self):
        return self.backend().cloud.look_at(self.job_id()).status

    def result(self):
        job = self.backend().cloud.look_at(self.job_id())
        if job.result is None:
            raise JobError(f"The job is {job.status.name}: the ions were lost.")
        return job.result

    def cancel(self):
        self.backend().cloud.jobs[self.job_id()].status = JobStatus.CANCELLED


class Forgetful(BackendV2):
    """A backend that can give no job back. A new one on the same cloud is a new process."""

    max_circuits = 100

    def __init__(self, cloud):
        super().__init__(name="trapped_ions")
        self.cloud = cloud

    @classmethod
    def _default_options(cls):
        return Options(shots=100, noise_model="ideal")

    @property
    def target(self):
        return Target.from_configuration(["rx", "ry", "rz", "cx", "measure"], 5)

    def run(self, circuits, shots, **_):
        cloud = self.cloud
        fault = cloud.faults.pop(0) if cloud.faults else None
        if fault == "refuse":
            raise ConnectionError("No route to the host.")
        job_id = f"job{len(cloud.jobs)}"
        job = cloud.jobs[job_id] = Posted(circuits[0].name, circuits, shots)
        if fault == "fail":
            job.status = JobStatus.ERROR
        if fault == "flag":
            job.status = JobStatus.DONE
            job.result = Result.from_dict({"success": False, "results": [], "status": "No ions."})
        if fault == "drop":
            raise ConnectionError("The connection was reset.")
        return VendorJob(self, job_id)


class Vendor(Forgetful):
    """The same, with `retrieve_job`."""

    def retrieve_job(self, job_id):
        if job_id not in self.cloud.jobs:
            raise JobError(f"There is no job {job_id}.")
        return VendorJob(self, job_id)


class Opaque(BaseSamplerV2):
    """A sampler that shows nothing of the one inside it."""

    def __init__(self, inner):
        self._inner, self.calls = inner, []

    def run(self, pubs, *, shots=None):
        self.calls.append(pubs)
        return self._inner.run(pubs, shots=shots)
