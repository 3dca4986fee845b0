import threading
from contextlib import closing

from furball.learner.algorithms.dmc.executor import ThreadExecutor


class RecordingActor:
    """Records the thread on which each request is played."""

    def __init__(self):
        self.threads = []

    def play_request(self, request):
        self.threads.append(threading.current_thread())
        return request


def test_several_threads_play_requests_in_the_background():
    actor = RecordingActor()

    with closing(ThreadExecutor(actor, thread_count=2)) as executor:
        assert executor.submit_request("request")() == "request"

    assert threading.current_thread() not in actor.threads


def test_one_thread_plays_a_request_on_demand():
    actor = RecordingActor()

    wait_for_result = ThreadExecutor(actor, thread_count=1).submit_request("request")

    assert actor.threads == []
    assert wait_for_result() == "request"
    assert actor.threads == [threading.current_thread()]
