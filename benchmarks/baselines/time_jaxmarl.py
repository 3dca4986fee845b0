"""Times JaxMARL under random actions, compiled as one scan. Dead agents count as agent steps."""

from typing import Any

import jax
from jaxmarl import make
from jaxmarl.environments.smax import map_name_to_scenario
from protocol import MeasureFn, create_timed_loop, serve_requests

STEPS_PER_CALL = 32


def create_measure_fn(scenario: str, env_count: int, thread_count: int) -> MeasureFn:
    if scenario.startswith("MPE"):
        env = make(scenario)
    else:
        env = make("SMAX", scenario=map_name_to_scenario(scenario))
    root_key = jax.random.PRNGKey(0)
    _, state = jax.vmap(env.reset)(jax.random.split(root_key, env_count))
    batch_shape = (STEPS_PER_CALL, env_count)
    actions = {}
    for agent_index, agent in enumerate(env.agents):
        agent_key = jax.random.fold_in(root_key, agent_index)
        actions[agent] = jax.random.randint(agent_key, batch_shape, 0, env.action_space(agent).n)
    keys = jax.random.split(root_key, batch_shape)

    def step_envs(state: Any, inputs: Any) -> Any:
        step_keys, step_actions = inputs
        obs, state, *_ = jax.vmap(env.step)(step_keys, state, step_actions)
        # Unless the observations are returned, the compiler removes them and their cost.
        return state, [obs[agent] for agent in env.agents]

    @jax.jit
    def scan_steps(state: Any, keys: Any, actions: Any) -> Any:
        return jax.lax.scan(step_envs, state, (keys, actions))

    def run_steps() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(scan_steps(state, keys, actions))

    run_steps()  # compiles
    return create_timed_loop(
        run_steps,
        env_steps_per_call=STEPS_PER_CALL * env_count,
        agent_steps_per_call=STEPS_PER_CALL * env_count * len(env.agents),
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
