"""An event loop whose clock jumps over every wait, so that minutes of pacing are tested in milliseconds."""

import asyncio
import selectors


class _JumpingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        # A real timer fires a little late too.
        self.now += timeout + 1e-6
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def run_in_virtual_time(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine)
