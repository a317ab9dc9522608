"""Who leads and when, on fake time. tests/integration/test_leadership.py has the real Lease."""

import asyncio
import random
from collections import Counter
from datetime import UTC, datetime

import looptime
import pytest

from ontick.kube.election import Election, request_timeout
from ontick.kube.errors import ApiError, ConflictError, NotLeaderError, UnreachableError

SECONDS = 15


def clock():
    return asyncio.get_running_loop().time()


def on_fake_time(scene):
    """Run a coroutine on an event loop that jumps ahead whenever all wait."""
    random.seed(0)  # An election draws its pauses from the shared generator.
    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner:
        return runner.run(scene)


class StoredLease:
    """One value, with a version that guards each write."""

    def __init__(self):
        self.value, self.version, self.watchers = None, 0, []

    def write(self, known, spec):
        if known != self.value:
            raise ConflictError(409, "it has changed")
        self.version += 1
        self.value = {"metadata": {"resourceVersion": str(self.version)}, "spec": spec}
        for watcher in self.watchers:
            watcher.put_nowait(self.value)
        return self.value


class Replica:
    """An Election, and its own way to the Lease, on which things can go wrong."""

    def __init__(self, stored, name):
        self._stored, self.name, self.requests, self.terms = stored, name, Counter(), 0
        self.write_seconds, self.cut_off, self.replies_to_lose = 0.01, False, 0
        self.watch_error, self.silent_watch = None, False
        self.election = Election(
            self,
            identity=name,
            seconds=SECONDS,
            now=lambda: datetime.fromtimestamp(clock(), UTC),
            monotonic=clock,
        )
        self._task = asyncio.create_task(self._take_part())

    @property
    def leading(self):
        return self.election.leading

    def kill(self):
        self._task.cancel()

    async def terminate(self):
        self.kill()
        await self.election.release()

    async def seconds_until(self, *, leading):
        start = clock()
        while self.leading != leading:
            assert clock() - start < 10 * SECONDS
            await asyncio.sleep(0.05)
        return clock() - start

    async def read(self):
        await self._request("read", 0.01)
        return self._stored.value

    async def write(self, known, spec):
        await self._request("write", self.write_seconds)
        written = self._stored.write(known, spec)
        if self.replies_to_lose:
            self.replies_to_lose -= 1
            await self._time_out()
        return written

    async def watch(self, known):
        await self._request("watch", 0.01)
        if self.watch_error:
            raise self.watch_error
        self._stored.watchers.append(queue := asyncio.Queue())
        if known != self._stored.value:
            queue.put_nowait(self._stored.value)
        try:
            while True:
                lease = await queue.get()
                if not (self.silent_watch or self.cut_off):
                    yield lease
        finally:
            self._stored.watchers.remove(queue)

    async def _request(self, kind, seconds):
        self.requests[kind] += 1
        if self.cut_off or seconds > request_timeout(SECONDS):
            await self._time_out()
        await asyncio.sleep(seconds)

    async def _time_out(self):
        await asyncio.sleep(request_timeout(SECONDS))
        raise UnreachableError("no answer")

    async def _take_part(self):
        while True:
            await self.election.acquire()
            self.terms += 1
            await self.election.hold()


def scene(test):
    """Give the test a leader, and a standby whose faults it may set before its first request."""

    async def play():
        stored = StoredLease()
        leader = Replica(stored, "first")
        await leader.seconds_until(leading=True)
        await test(leader, Replica(stored, "second"))

    return lambda: on_fake_time(play())


@scene
async def test_a_standby_watches_and_sends_nothing_more_while_the_leader_renews(leader, standby):
    await asyncio.sleep(600)
    assert (leader.leading, leader.terms, standby.terms) == (True, 1, 0)
    assert standby.requests == {"read": 1, "watch": 1}
    assert standby.election.contact.last > clock() - SECONDS / 4
    assert leader.requests["read"] == 1
    assert 200 <= leader.requests["write"] <= 225


@scene
async def test_a_released_lease_is_taken_at_once(leader, standby):
    await asyncio.sleep(60)
    await leader.terminate()
    assert not leader.leading
    assert await standby.seconds_until(leading=True) < 0.1


@scene
async def test_a_dead_leaders_lease_is_taken_one_duration_after_its_last_renewal(leader, standby):
    await asyncio.sleep(60)
    leader.kill()
    safe_for = leader.election.require_leadership()
    assert safe_for <= await standby.seconds_until(leading=True) <= safe_for + 0.1


@scene
async def test_a_leader_that_is_cut_off_stops_a_third_of_the_duration_early(leader, standby):
    await asyncio.sleep(60)
    leader.cut_off = True
    await leader.seconds_until(leading=False)
    with pytest.raises(NotLeaderError):
        leader.election.require_leadership()
    assert await standby.seconds_until(leading=True) == pytest.approx(SECONDS / 3, abs=0.15)
    assert leader.election.contact is None

    leader.cut_off = False
    await asyncio.sleep(60)
    assert (leader.terms, standby.leading) == (1, True)


@scene
async def test_a_leader_keeps_its_term_through_one_lost_reply(leader, standby):
    leader.replies_to_lose = 1
    await asyncio.sleep(60)
    assert (leader.replies_to_lose, leader.terms, leader.leading) == (0, 1, True)


@scene
async def test_a_leader_keeps_its_term_while_a_webhook_holds_up_each_renewal(leader, standby):
    for leader.write_seconds in (3.1, 4.9):
        await asyncio.sleep(120)
        assert (leader.terms, leader.leading) == (1, True)


@scene
async def test_a_standby_that_may_not_watch_polls_until_it_may(leader, standby):
    standby.watch_error = ApiError(403, "forbidden")
    await asyncio.sleep(60)
    assert standby.requests["watch"] == 1
    assert standby.requests["read"] > 250

    standby.watch_error = None
    await asyncio.sleep(600)
    standby.requests.clear()
    await asyncio.sleep(60)
    assert standby.requests == {}


@scene
async def test_a_standby_whose_watch_fails_still_takes_a_released_lease_soon(leader, standby):
    standby.watch_error = ApiError(500, "unavailable")
    await asyncio.sleep(60)
    await leader.terminate()
    assert await standby.seconds_until(leading=True) < 0.35


@scene
async def test_a_silent_watch_deposes_no_live_leader_and_hides_no_dead_one(leader, standby):
    standby.silent_watch = True
    await asyncio.sleep(120)
    assert (leader.terms, standby.requests["write"]) == (1, 0)
    leader.kill()
    assert await standby.seconds_until(leading=True) <= 2 * SECONDS + 0.2


@pytest.mark.parametrize("seed", range(3))
def test_no_replica_leads_while_another_believes_that_none_can(seed):
    async def play():
        chance, stored = random.Random(seed), StoredLease()
        replicas = [Replica(stored, f"replica-{number}") for number in range(3)]
        safe_until = dict.fromkeys(replicas, 0)
        for step in range(1500):
            await asyncio.sleep(0.25)
            if 600 <= step < 800:  # Chance alone may never depose the first leader.
                for replica in replicas:
                    replica.cut_off = replica.leading if step == 600 else replica.cut_off
                    replica.write_seconds, replica.replies_to_lose = 0.01, 0
            elif chance.random() < 0.05:
                victim = chance.choice(replicas)
                victim.cut_off, victim.silent_watch = (chance.random() < 0.3 for _ in range(2))
                victim.write_seconds = chance.choice([0.01, 0.01, 3, 4.9, 10])
                victim.replies_to_lose = chance.choice([0, 0, 1, 3])
                victim.watch_error = chance.choice([None, ApiError(500, "unavailable")])
            for replica in (replica for replica in replicas if replica.leading):
                safe_until[replica] = clock() + replica.election.require_leadership()
                assert all(end <= clock() for who, end in safe_until.items() if who is not replica)
        assert sum(replica.terms > 0 for replica in replicas) > 1

    on_fake_time(play())
