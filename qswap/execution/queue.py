"""The one path of every paid job: record the intent, submit, record the id, save the bits."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from qiskit.primitives import BitArray

from qswap._internal.errors import BackendError, JobInDoubt, RateLimited
from qswap.execution.approval import Approval
from qswap.execution.device import Device, Job, State
from qswap.execution.folder import Folder
from qswap.execution.run_records import Attempt
from qswap.execution.usage import with_usage
from qswap.schemes.batch import Batch

# A job that its device does not list this many seconds after it was posted never arrived.
LISTING_DELAY = 20.0
# The pause between looks at the queue starts short, and grows to its longest.
FIRST_PAUSE = 0.1
LONGEST_PAUSE = 20.0
_PAUSE_GROWTH = 1.4
# A device may fail to answer for a job this many times in a row, which takes about 10 s or more.
_UNANSWERED_LOOKS = 10
_INCIDENTS_SHOWN = 3
# The seconds to wait each time that a device turns a submission away for coming too soon. IBM
# counts them by the minute, so the first five outlast its limit, and the rest allow for other users.
RATE_PAUSES = (2, 4, 8, 16, 32, 60, 60, 60, 60, 60)
# A job that ran too long gets this many times its cap.
_CAP_GROWTH = 2


@dataclass
class Ruling:
    """What the user says of a job in doubt, or of one that ran too long.

    Attributes:
        job_id: It did arrive, and has this id.
        resubmit: It did not, or cannot be got back, and is to be paid for again.
        raise_cap: A job that ran too long is to be paid for again, with a higher cap.
    """

    job_id: str | None = None
    resubmit: bool = False
    raise_cap: bool = False


class Ticket:
    """One job of a stored round, with its attempts.

    Args:
        device: What runs it.
        folder: Where its attempts are recorded.
        number: Its round.
        index: Its place among that round's jobs.
        job: What it runs, with its usual cap.

    Attributes:
        posted: Whether this call has submitted it.
        unanswered: How many times in a row the device has failed to answer for it.
    """

    def __init__(self, device: Device, folder: Folder, number: int, index: int, job: Job) -> None:
        self.index = index
        self.attempts = folder.attempts(number, index)
        self.posted = False
        self.unanswered = 0
        self._device = device
        self._folder = folder
        self._number = number
        self._job = job
        self._retried = False

    @property
    def is_open(self) -> bool:
        """Whether the job may be with the device, and is not known to have ended badly."""
        return bool(self.attempts) and self.attempts[-1].end is None

    @property
    def job_id(self) -> str | None:
        """The device's id for the open attempt, if that is known."""
        return self.attempts[-1].id if self.is_open else None

    @property
    def ran_too_long(self) -> bool:
        """Whether the device stopped the last attempt for its time."""
        return bool(self.attempts) and self.attempts[-1].end == State.OVERTIME

    @property
    def cap(self) -> int | None:
        """The cap to post it with: the usual one, or more than any that has proved too low."""
        usual = self._job.cap
        longest = self._device.machine.longest_cap
        if usual is None or longest is None:
            return None
        return min(max(usual, _CAP_GROWTH * self._too_low_cap), longest)

    @property
    def cap_can_rise(self) -> bool:
        """False if the job has run too long even for the device's highest cap."""
        return self.cap is None or self.cap > self._too_low_cap

    @property
    def _too_low_cap(self) -> int:
        """The highest cap that the job has run into; 0 if none. Older folders do not record it."""
        overtime = [attempt for attempt in self.attempts if attempt.end == State.OVERTIME]
        return max((attempt.cap or self._job.cap or 0 for attempt in overtime), default=0)

    def overtime_advice(self) -> str:
        """Say how to go on with a job that ran too long."""
        if not self.cap_can_rise:
            return f"No cap can be higher than its {self.cap:,} s. Start a run with fewer shots."
        raised = "" if self.cap is None else f", with a cap of {self.cap:,} s"
        folder = str(self._folder.path)
        return (
            f"It is not submitted again without your consent. To pay for it again{raised}, call "
            f"qswap.resume({folder!r}, resubmit=True), or give resume a confirm function, which "
            f"sees the new ceiling. At the command line: qswap resume {folder} --resubmit"
        )

    def recover(self, ruling: Ruling) -> None:
        """Find out what became of an attempt that an earlier call left open."""
        if not self.attempts and not ruling.resubmit:
            self._folder.check_never_posted(self._number, self.index)
        if not self.is_open or self.job_id is not None:
            return
        try:
            self._look_up()
        except JobInDoubt:
            if ruling.job_id is not None:
                self.adopt(ruling)
            elif ruling.resubmit:
                self.abandon()
            else:
                raise

    def abandon(self) -> None:
        """Give up the open attempt, as the user has asked."""
        self._record(end="abandoned", reason="It was submitted again, as asked.")

    def post(self) -> None:
        """Submit the job, which must surely not be with the device."""
        # An open attempt never arrived. Its tag stays, so that a copy which surfaces is found.
        if not self.is_open:
            self.attempts.append(Attempt(tag=f"qswap-{uuid.uuid4().hex}"))
        self.posted = True
        self.unanswered = 0
        try:
            job_id = self._submit_patiently()
        except BackendError as error:
            self._after_failed_post(error)
            return
        try:
            self._record(id=job_id)
        except OSError as error:
            error.add_note(f"The job that could not be recorded has the id {job_id}.")
            raise
        with suppress(BackendError):  # `collect` looks again.
            self._settle()

    def collect(self) -> list[BitArray] | None:
        """Return the job's shots if they are there, and record its end if it went wrong."""
        job_id = str(self.job_id)
        state, reason = self._device.state(job_id)
        if state.waiting:
            return None
        try:
            self._settle()
        except BackendError:
            # A copy may have done better, so a failure is no end yet. It had no more time, though.
            if state not in (State.DONE, State.OVERTIME):
                raise
        if self.job_id != job_id:
            return self.collect()
        if state is State.DONE:
            return self._device.fetch(job_id, replace(self._job, tag=self.attempts[-1].tag))
        self._record(end=state.value, reason=reason)
        self.record_usage()
        self._device.forget(job_id)
        return None

    def record_usage(self) -> None:
        """Record what the last attempt was billed, if the device can say yet."""
        usage = with_usage(self.attempts[-1], self._device).usage
        if usage != self.attempts[-1].usage:
            self._record(usage=usage)

    def may_retry(self) -> bool:
        """Allow a failed job one more attempt in this call; never one that was stopped."""
        allowed = not self._retried and self.attempts[-1].end == State.FAILED
        self._retried = True
        return allowed

    def _submit_patiently(self) -> str:
        """Submit the job, and again after a pause for as long as it is turned away."""
        for pause in RATE_PAUSES:
            with suppress(RateLimited):
                return self._submit()
            time.sleep(pause)
        return self._submit()

    def _submit(self) -> str:
        self._record(time=time.time(), cap=self.cap)
        return self._device.submit(replace(self._job, tag=self.attempts[-1].tag, cap=self.cap))

    def _look_up(self) -> None:
        """Find the id of an attempt that has only its intent, or make sure that there is none."""
        if not self._settle():
            raise self._doubt()
        if self.job_id is None:
            listed_by = self.attempts[-1].time + LISTING_DELAY
            time.sleep(min(max(0, listed_by - time.time()), LISTING_DELAY))
            self._settle()

    def _after_failed_post(self, error: BackendError) -> None:
        self._record(time=time.time())
        can_look_up = True
        with suppress(BackendError):
            can_look_up = self._settle()
        if not can_look_up:
            raise self._doubt(f"{str(error).rstrip('.')}. ") from error
        if self.job_id is None:
            raise error

    def adopt(self, ruling: Ruling) -> None:
        """Take the id that the user has found for the open attempt."""
        job_id = str(ruling.job_id)
        ruling.job_id = None
        if any(attempt.id == job_id for attempt in self._folder.all_attempts()):
            raise ValueError(f"Job {job_id} is another job of this run, so it is not the lost one.")
        self._device.state(job_id)  # An id that the device does not know is not recorded.
        self._record(id=job_id)

    def _doubt(self, cause: str = "") -> JobInDoubt:
        attempt = self.attempts[-1]
        posted = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(attempt.time))
        call = f"qswap.resume({str(self._folder.path)!r}, backend"
        return JobInDoubt(
            f"{cause}A job may or may not have reached {self._device.machine.name}, which cannot "
            "be asked, so it is not submitted again: that could pay for it twice. Look in your "
            f"provider's list for a job of about {posted}; a backend's circuits are named "
            f"{attempt.tag}. If it is there, "
            f'call {call}, job_id="..."). If not, call {call}, resubmit=True).'
        )

    def _settle(self) -> bool:
        """Keep the furthest job with the tag, and cancel its copies. Say whether one can look."""
        attempt = self.attempts[-1]
        found = self._device.find(attempt.tag)
        if found is None:
            return False
        if attempt.id is not None and attempt.id not in found:
            found.append(attempt.id)
        if len(found) > 1:
            found.sort(key=lambda job_id: list(State).index(self._device.state(job_id)[0]))
            self._record(id=found[0], duplicates=tuple(found[1:]))
            for duplicate in found[1:]:
                self._device.cancel(duplicate)
        elif found and attempt.id is None:
            self._record(id=found[0])
        return True

    def _record(self, **facts: Any) -> None:
        self.attempts[-1] = replace(self.attempts[-1], **facts)
        self._folder.save_attempts(self._number, self.index, self.attempts)


class Queue:
    """Sees one round's jobs through a device's queue.

    Args:
        batch: The round.
        tickets: Its jobs whose shots are not stored yet.
        approval: Is told which jobs are about to be paid for, and raises if they may not be.
        keep: Is given each job's ticket and its shots, as they come.
        ruling: What the user says of jobs in doubt, and of those that ran too long.
    """

    def __init__(
        self,
        batch: Batch,
        tickets: Sequence[Ticket],
        approval: Approval,
        keep: Callable[[Ticket, list[BitArray]], None],
        ruling: Ruling,
    ) -> None:
        self._batch = batch
        self._tickets = list(tickets)
        self._approval = approval
        self._keep = keep
        self._ruling = ruling
        self._stopped: list[Ticket] = []
        self._caps_raised: set[Ticket] = set()

    def see_through(self, wait: bool) -> bool:
        """Submit all that is missing, so that it queues together. Say whether all shots came."""
        for ticket in self._tickets:
            ticket.recover(self._ruling)
        for ticket in list(self._tickets):
            if ticket.job_id is None and self._post(ticket):
                self._look_at(ticket)  # Some devices have finished by now, and keep nothing.
        pause = FIRST_PAUSE
        while True:
            for ticket in list(self._tickets):
                self._look_at(ticket)
            if not self._tickets or not wait:
                break
            time.sleep(pause)
            pause = min(_PAUSE_GROWTH * pause, LONGEST_PAUSE)
        if self._stopped and not self._tickets:
            raise self._why_stopped()
        return not self._tickets

    def _why_stopped(self) -> BackendError:
        overtime = [ticket for ticket in self._stopped if ticket.ran_too_long]
        shown = (overtime or self._stopped)[:_INCIDENTS_SHOWN]
        incidents = " ".join(ticket.attempts[-1].incidents[-1] for ticket in shown)
        if not overtime:
            return BackendError(f"{incidents} Resuming submits unfinished jobs again.")
        worst = min(overtime, key=lambda ticket: ticket.cap_can_rise)
        return BackendError(f"{incidents} {worst.overtime_advice()}")

    def _post(self, ticket: Ticket) -> bool:
        """Post a job, unless one that ran too long has stopped the run. Say whether it went."""
        unposted = [each for each in self._tickets if each.job_id is None]
        overtime = {each for each in [*unposted, *self._stopped] if each.ran_too_long}
        if overtime:
            # Leave to pay for that job again is no leave to give up one that is slow to answer.
            self._ruling.resubmit = False
        if not all(map(self._may_raise_cap, overtime)):
            # The other jobs were priced alike, so they too could be billed for nothing.
            self._tickets.remove(ticket)
            if ticket.ran_too_long:
                self._stopped.append(ticket)
            return False
        caps = {each.index: each.cap for each in unposted}
        if overtime - self._caps_raised:
            self._approval.for_higher_caps(self._batch, caps)
            self._caps_raised |= overtime
        else:
            self._approval.for_jobs(self._batch, list(caps), caps)
        ticket.post()
        return True

    def _may_raise_cap(self, ticket: Ticket) -> bool:
        """A cap rises only with consent, and never in the call that posted the job."""
        if ticket.posted or ticket in self._stopped or not ticket.cap_can_rise:
            return False
        return self._ruling.raise_cap or self._approval.can_ask

    def _look_at(self, ticket: Ticket) -> None:
        try:
            bits = ticket.collect()
        except BackendError as error:
            ticket.unanswered += 1
            if isinstance(error, JobInDoubt) or ticket.unanswered > _UNANSWERED_LOOKS:
                self._out_of_reach(ticket, error)
            return
        ticket.unanswered = 0
        if bits is not None:
            self._keep(ticket, bits)
            self._tickets.remove(ticket)
        elif ticket.is_open:
            return
        elif ticket.ran_too_long or ticket.may_retry():
            self._post(ticket)
        else:
            self._stopped.append(ticket)
            self._tickets.remove(ticket)

    def _out_of_reach(self, ticket: Ticket, error: BackendError) -> None:
        """Stop at a job that cannot be got back, unless the user has said to pay for it again."""
        if not ticket.posted and self._ruling.job_id is not None:
            ticket.adopt(self._ruling)
            return
        if ticket.posted or not self._ruling.resubmit:
            error.add_note("To pay for that job again, call qswap.resume with resubmit=True.")
            raise error
        ticket.abandon()
        self._post(ticket)
