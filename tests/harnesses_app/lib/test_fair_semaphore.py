from concurrent.futures import ThreadPoolExecutor

from harnesses_app.lib.fair_semaphore import FairSemaphore
from tests.support.waiting import wait_for


def test_a_thread_that_asks_again_goes_behind_one_that_waits():
    semaphore = FairSemaphore(1)
    assert semaphore.acquire(0)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(semaphore.acquire, 30)
        wait_for(lambda: semaphore._line)
        semaphore.release()
        assert not semaphore.acquire(0) and waiting.result()
    semaphore.release()
    assert semaphore.acquire(0)
