"""Seeing one job through IBM's queue, so that it is neither lost nor paid for twice."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qswap.execution.folder import Attempt, Folder, Round
from qswap.execution.ideal import BackendError

if TYPE_CHECKING:
    from qswap.execution.ibm import Ibm

# A job that IBM does not list this many seconds after it was posted never arrived.
LISTING_DELAY = 20.0
POLL_SECONDS = 1.0
_PROGRESS = ("done", "running", "queued", "failed", "overtime", "cancelled")


class Pending(BackendError):
    """With `wait=False`: the jobs are submitted, and their results are not there yet."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"The jobs are submitted. Get the result with: qswap resume {folder}")
        self.folder = folder


class Ticket:
    """One job's record of attempts: write a tag, submit, write the id, and at last the end."""

    def __init__(self, device: "Ibm", folder: Folder, number: int, plan: Round, index: int) -> None:
        self.device, self.folder, self.number, self.index = device, folder, number, index
        self.requests, self.job = plan.requests, plan.jobs[index]
        self.attempts = folder.attempts(number, index)
        self._retries = 1

    @property
    def live(self) -> bool:
        """Whether the job is known to be with IBM, and not known to have ended badly."""
        return bool(self.attempts) and "id" in self.attempts[-1] and "end" not in self.attempts[-1]

    def post(self, approve: Callable[[], None]) -> None:
        """Make sure that the job is with IBM, by submitting it only if it surely is not."""
        if self.attempts and "end" not in self.attempts[-1]:
            attempt = self.attempts[-1]
            self._settle(attempt)
            if "id" not in attempt:
                time.sleep(
                    min(max(0, attempt["time"] + LISTING_DELAY - time.time()), LISTING_DELAY)
                )
                self._settle(attempt)
            if "id" in attempt:
                return
            approve()  # The tag stays, so that a twin which surfaces later is still found.
        else:
            approve()
            attempt = {"tag": f"qswap-{uuid.uuid4().hex}"}
            self.attempts.append(attempt)
        self._record(attempt, time=time.time())
        try:
            self._record(attempt, id=self.device.submit(self.requests, self.job, attempt["tag"]))
        except BackendError:
            self._record(attempt, time=time.time())
            with suppress(BackendError):
                self._settle(attempt)
            if "id" not in attempt:
                raise
        with suppress(BackendError):  # `collect` looks again.
            self._settle(attempt)

    def collect(self) -> np.ndarray | None:
        """Return the job's shots if they are there, and record its end if it went wrong."""
        attempt = self.attempts[-1]
        state, _ = self.device.state(attempt["id"])
        if state in ("queued", "running"):
            return None
        self._settle(attempt)
        state, reason = self.device.state(attempt["id"])
        if state == "done":
            return self.device.fetch(attempt["id"], self.requests, self.job)
        if state not in ("queued", "running"):
            self._record(attempt, end=state, reason=reason)
        return None

    def may_retry(self) -> bool:
        """Allow a failed job one more attempt in this call; never one that was stopped."""
        self._retries -= 1
        return self._retries >= 0 and self.attempts[-1]["end"] == "failed"

    def _settle(self, attempt: Attempt) -> None:
        """Keep the furthest job with the attempt's tag, and cancel the client's duplicates."""
        known = [attempt["id"]] if "id" in attempt else []
        ids = list(dict.fromkeys(self.device.find(attempt["tag"]) + known))
        if len(ids) > 1:
            ids.sort(key=lambda job_id: _PROGRESS.index(self.device.state(job_id)[0]))
            self._record(attempt, id=ids[0], duplicates=ids[1:])
            for twin in ids[1:]:
                self.device.cancel(twin)
        elif ids and not known:
            self._record(attempt, id=ids[0])

    def _record(self, attempt: Attempt, **facts: object) -> None:
        attempt.update(facts)
        self.folder.save_attempts(self.number, self.index, self.attempts)


def see_through(
    tickets: list[Ticket],
    approve: Callable[[list[int]], None],
    keep: Callable[[int, np.ndarray], None],
    wait: bool,
) -> None:
    """Submit all the jobs, so that they queue together, and `keep` each one's shots as they come."""

    def ask() -> None:
        approve([ticket.index for ticket in tickets if not ticket.live])

    for ticket in tickets:
        ticket.post(ask)
    stopped, pause, hiccups = [], POLL_SECONDS, 0
    while tickets:
        for ticket in list(tickets):
            try:
                bits, hiccups = ticket.collect(), 0
            except BackendError:
                if (hiccups := hiccups + 1) > 5 * len(tickets):
                    raise
                continue
            if bits is not None:
                keep(ticket.index, bits)
                tickets.remove(ticket)
            elif not ticket.live and ticket.may_retry():
                ticket.post(ask)
            elif not ticket.live:
                stopped.append(ticket.folder.incidents(ticket.number, ticket.index)[-1])
                tickets.remove(ticket)
        if tickets and not wait:
            raise Pending(tickets[0].folder.path)
        time.sleep(pause if tickets else 0)
        pause = min(1.2 * pause, 20 * POLL_SECONDS)
    if stopped:
        raise BackendError(f"{' '.join(stopped[:3])} Resuming submits unfinished jobs again.")
