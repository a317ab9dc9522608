"""As much of asyncio's event loop as the real dispatcher uses, on the timeline."""


class Loop:
    def __init__(self, world, process):
        self._world, self._process = world, process

    def time(self):
        return self._world.timeline.now

    def call_soon(self, callback):
        self._process.after(self._world.latency(), callback)

    def call_at(self, when, callback):
        self._process.at(when, callback)

    def create_task(self, coroutine):
        return _Task(self._process, coroutine)


class _Task:
    def __init__(self, process, coroutine):
        self._process = process
        self._callbacks = []
        process.step(self._run(coroutine))

    def add_done_callback(self, callback):
        self._callbacks.append(callback)

    async def _run(self, coroutine):
        await coroutine
        self._process.after(0, self._call_back)

    def _call_back(self):
        for callback in self._callbacks:
            callback(self)
