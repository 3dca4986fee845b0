"""Times OpenSpiel's Dou Dizhu under random moves, and DouZero's DMC trainer on the CPU."""

import random
import threading
from itertools import cycle
from queue import SimpleQueue
from time import perf_counter

from protocol import MeasureFn, Speeds, compute_speeds, serve_requests

DEAL_COUNT = 199


def create_measure_fn(workload: str, env_count: int, thread_count: int) -> MeasureFn:
    if workload == "moves":
        return create_openspiel_measure_fn()
    return create_douzero_measure_fn(thread_count)


def create_openspiel_measure_fn() -> MeasureFn:
    """OpenSpiel deals card by card from Python, so deals are made in advance and cloned."""
    import pyspiel

    game = pyspiel.load_game("dou_dizhu")
    initial_states = []
    for _ in range(DEAL_COUNT):
        state = game.new_initial_state()
        while state.is_chance_node():
            state.apply_action(random.choice(state.legal_actions()))
        state.apply_action(state.legal_actions()[-1])  # the highest bid ends the auction
        initial_states.append(state)
    state_cycle = cycle(initial_states)

    def measure_speeds(seconds: float) -> Speeds:
        move_count = 0
        start_time = perf_counter()
        while (elapsed_seconds := perf_counter() - start_time) < seconds:
            state = next(state_cycle).clone()
            while legal_moves := state.legal_actions():
                state.observation_tensor()
                state.apply_action(legal_moves[int(random.random() * len(legal_moves))])
                move_count += 1
        return compute_speeds(move_count, move_count, elapsed_seconds)

    return measure_speeds


def create_douzero_measure_fn(thread_count: int) -> MeasureFn:
    """Run DouZero's `act` and `learn` with their defaults, alternating on one thread.

    Neither waits for the other, and neither keeps running between measurements.
    """
    import torch
    from douzero.dmc import parser, utils
    from douzero.dmc.dmc import learn
    from douzero.dmc.models import Model

    torch.set_num_threads(thread_count)
    flags = parser.parse_args(["--actor_device_cpu", "--training_device", "cpu"])
    actor_model = Model(device="cpu")
    learner_model = Model(device="cpu")
    buffers = utils.create_buffers(flags, ["cpu"])["cpu"]
    optimizers = utils.create_optimizers(flags, learner_model)
    free_queues = {seat: SimpleQueue() for seat in buffers}
    full_queues = {seat: SimpleQueue() for seat in buffers}
    for seat in buffers:
        for buffer_index in range(flags.num_buffers):
            free_queues[seat].put(buffer_index)
    batch_requested = threading.Semaphore(0)
    batch_learned = threading.Semaphore(0)

    class LearningQueue:
        """Replaces a seat's queue of full buffers, and calls `learn` once it holds a batch."""

        def __init__(self, seat: str) -> None:
            self.seat = seat

        def put(self, buffer_index: int) -> None:
            seat = self.seat
            full_queues[seat].put(buffer_index)
            if full_queues[seat].qsize() < flags.batch_size:
                return
            lock = threading.Lock()
            batch = utils.get_batch(
                free_queues[seat], full_queues[seat], buffers[seat], flags, lock
            )
            seat_model = learner_model.get_model(seat)
            learn(seat, {"cpu": actor_model}, seat_model, batch, optimizers[seat], flags, lock)
            batch_learned.release()
            batch_requested.acquire()

    def run_actor() -> None:
        batch_requested.acquire()
        learning_queues = {seat: LearningQueue(seat) for seat in buffers}
        utils.act(0, "cpu", free_queues, learning_queues, actor_model, buffers, flags)

    def measure_speeds(seconds: float) -> Speeds:
        """Time one batch per seat, regardless of `seconds`."""
        start_time = perf_counter()
        for _ in buffers:
            batch_requested.release()
            batch_learned.acquire()
        move_count = len(buffers) * flags.batch_size * flags.unroll_length
        return compute_speeds(move_count, move_count, perf_counter() - start_time)

    threading.Thread(target=run_actor, daemon=True).start()
    return measure_speeds


if __name__ == "__main__":
    serve_requests(create_measure_fn)
