"""The real client, with its transport replaced by one on which anything can go wrong."""

from enum import StrEnum

from ontick.kube.client import Client
from ontick.kube.errors import ApiError, KubeError, NotLeaderError, UnreachableError
from ontick.kube.resources import JOBS, PODS, POLICIES
from tests.simulation.cluster.api_server import Request
from tests.simulation.replicas.process import pause


class Mishap(StrEnum):
    REFUSED = "is refused"
    LOST_REQUEST = "is lost"
    LOST_REPLY = "loses its reply"
    CRASH_BEFORE = "dies with its sender"
    CRASH_AFTER = "is its sender's last"
    FREEZE_BEFORE = "freezes with its sender"
    FREEZE_AFTER = "is answered while its sender is frozen"
    SILENT_WEBHOOK = "waits for a webhook to fail open"


class SimulatedClient(Client):
    def __init__(self, world, replica):
        self._world, self._replica = world, replica

    async def _request(self, method, path, query, body=None, kind=None):
        world, replica = self._world, self._replica
        if method != "GET" and not replica.leading:
            raise NotLeaderError
        request = Request(
            method=method,
            query=query or {},
            body=body,
            sender=replica,
            sent=world.timeline.now,
            pass_began=replica.controller.pass_began,
            policies=replica.watches[POLICIES.plural].specs,
            **_target(path),
        )
        term, mishap = replica.term, None if replica.probing else world.mishap(request)
        if mishap:
            world.seen[mishap] += 1
            world.timeline.log(replica.name, f"{request} {mishap}")

        self._strike(mishap, Mishap.CRASH_BEFORE, Mishap.FREEZE_BEFORE)
        await pause(world.latency())
        if mishap == Mishap.SILENT_WEBHOOK and method != "GET":
            # Only a write of a Job or a pod may take longer than its sender's Lease lasts.
            await pause(30 if request.kind in (JOBS.plural, PODS.plural) else 10)
        if mishap == Mishap.REFUSED:
            raise ApiError(500, "etcd is unavailable")
        request.outlived_term = replica.term != term and world.timeline.now > request.sent + 5
        reply = None if mishap == Mishap.LOST_REQUEST else self._serve(request)
        self._strike(mishap, Mishap.CRASH_AFTER, Mishap.FREEZE_AFTER)
        await pause(world.latency())

        if mishap in (Mishap.LOST_REQUEST, Mishap.LOST_REPLY):
            await pause(world.seconds_to_give_up())
            raise UnreachableError("it did not answer in time")
        if isinstance(reply, KubeError):
            raise reply
        return reply

    def _serve(self, request):
        try:
            return self._world.api.serve(request)
        except KubeError as error:
            self._world.seen[f"{request.method} {request.kind}: {error.code}"] += 1
            if request.writes:
                self._world.timeline.log(self._replica.name, f"{request}: {error}")
            return error

    def _strike(self, mishap, crash, freeze):
        if mishap == crash:
            self._world.fleet.kill(self._replica)
        elif mishap == freeze:
            self._world.fleet.freeze(self._replica, self._world.freeze_seconds())


def _target(path):
    if "/namespaces/" not in path:
        return {"namespace": None, "kind": path.rpartition("/")[2], "name": None}
    namespace, kind, *rest = path.partition("/namespaces/")[2].split("/")
    return {"namespace": namespace, "kind": kind, "name": rest[0] if rest else None}
