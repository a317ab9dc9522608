"""One replica's watch of one kind: in order, but late, and sometimes replaced by a new list."""

from collections import deque

from tests.simulation.cluster.objects import POLICIES, name, selects, uid


class Watch:
    def __init__(self, world, process, feed):
        self._world, self._process, self.feed = world, process, feed
        self._kind = feed.scope.resource.plural
        self._queue = deque()
        self._last_due = 0
        self.bound_pods = {}
        """When it first showed each pod on a node."""
        self.specs = {}
        """Of policies: those that it has shown, by name. Each change makes a new dict."""
        self.list_again()

    @property
    def behind(self):
        return bool(self._queue)

    def offer(self, old, new):
        if not any(raw and self._selects(raw) for raw in (old, new)):
            return
        gone = not (new and self._selects(new))
        due = self._last_due = max(self._last_due, self._world.timeline.now + self._world.latency())
        self._queue.append((due, "DELETED" if gone else "MODIFIED", new or old))
        self._process.at(due, self._deliver)

    def silence(self, seconds, *, relist=False):
        """Hold back what is yet to happen. With `relist`, those events are lost for good."""
        end = self._world.timeline.now + seconds
        if end > self._last_due:
            self._last_due = end
            if relist:
                self._process.at(end, self.list_again)

    def _deliver(self):
        while self._queue and self._queue[0][0] <= self._world.timeline.now:
            _, event, raw = self._queue.popleft()
            self._show(raw, gone=event == "DELETED")
            self.feed.take_event(event, raw)

    def list_again(self):
        storage = self._world.storage
        items = list(filter(self._selects, storage.all(self._kind)))
        self._queue.clear()
        self.specs = {}
        for raw in items:
            self._show(raw)
        page = {"metadata": {"resourceVersion": str(storage.version)}, "items": items}
        self.feed.take_page(page, first=True)

    def _selects(self, raw):
        return selects(self.feed.scope.selector, raw)

    def _show(self, raw, *, gone=False):
        if self._kind == POLICIES:
            specs = self.specs | {name(raw): None if gone else raw["spec"]}
            self.specs = {each: spec for each, spec in specs.items() if spec is not None}
        if "nodeName" in raw["spec"]:
            self.bound_pods.setdefault(uid(raw), self._world.timeline.now)
