"""Times PPO on a JaxMARL env, with the rollout and the update compiled as one JAX program.

JaxMARL's trainers are scripts outside its package. This one has their structure (vmapped envs, a
scanned rollout, scanned minibatches, optax's Adam) and the network of `furball bench train`.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxmarl import make
from protocol import MeasureFn, create_timed_loop, serve_requests

HIDDEN_SIZE = 128
HORIZON = 32
MINIBATCH_COUNT = 16
GAMMA = 0.99
GAE_LAMBDA = 0.95
CLIP_RANGE = 0.2
ENT_COEF = 0.01


class Transition(NamedTuple):
    obs: Any
    action: Any
    log_prob: Any
    value: Any
    reward: Any
    done: Any


class ActorCritic(nn.Module):
    """Computes in bfloat16, as Furball does on a GPU."""

    action_count: int

    @nn.compact
    def __call__(self, obs: Any) -> tuple[Any, Any]:
        hidden = obs
        for _ in range(2):
            hidden = nn.relu(nn.Dense(HIDDEN_SIZE, dtype=jnp.bfloat16)(hidden))
        outputs = nn.Dense(self.action_count + 1, dtype=jnp.bfloat16)(hidden).astype(jnp.float32)
        return nn.log_softmax(outputs[..., :-1]), outputs[..., -1]


def select_log_prob(log_probs: Any, action: Any) -> Any:
    return jnp.take_along_axis(log_probs, action[..., None], -1)[..., 0]


def compute_advantages(rollout: Transition, last_value: Any) -> Any:
    def accumulate_step(carry: Any, step: Transition) -> Any:
        advantage, next_value = carry
        discount = GAMMA * (1 - step.done)
        delta = step.reward + discount * next_value - step.value
        advantage = delta + discount * GAE_LAMBDA * advantage
        return (advantage, step.value), advantage

    initial_carry = (jnp.zeros_like(last_value), last_value)
    return jax.lax.scan(accumulate_step, initial_carry, rollout, reverse=True)[1]


def create_measure_fn(scenario: str, env_count: int, thread_count: int) -> MeasureFn:
    env = make(scenario)
    network = ActorCritic(env.action_space(env.agents[0]).n)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(3e-4))

    def stack_agents(values: dict[str, Any]) -> Any:
        return jnp.stack([values[agent] for agent in env.agents])

    def step_envs(carry: Any, key: Any) -> Any:
        parameters, env_state, obs = carry
        action_key, env_key = jax.random.split(key)
        log_probs, value = network.apply(parameters, obs)
        action = jax.random.categorical(action_key, log_probs)
        actions = dict(zip(env.agents, action, strict=True))
        env_keys = jax.random.split(env_key, env_count)
        next_obs, env_state, reward, done, _ = jax.vmap(env.step)(env_keys, env_state, actions)
        log_prob = select_log_prob(log_probs, action)
        transition = Transition(obs, action, log_prob, value, *map(stack_agents, (reward, done)))
        return (parameters, env_state, stack_agents(next_obs)), transition

    def compute_loss(parameters: Any, samples: Transition, advantage: Any) -> Any:
        log_probs, value = network.apply(parameters, samples.obs)
        value_loss = 0.5 * (value - samples.value - advantage) ** 2
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        ratio = jnp.exp(select_log_prob(log_probs, samples.action) - samples.log_prob)
        clipped_ratio = ratio.clip(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        policy_loss = -jnp.minimum(ratio * advantage, clipped_ratio * advantage)
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        return (policy_loss + value_loss - ENT_COEF * entropy).mean()

    def update_parameters(carry: Any, minibatch: Any) -> Any:
        parameters, optimizer_state = carry
        gradients = jax.grad(compute_loss)(parameters, *minibatch)
        updates, optimizer_state = optimizer.update(gradients, optimizer_state)
        return (optax.apply_updates(parameters, updates), optimizer_state), None

    @jax.jit
    def run_iteration(state: Any) -> Any:
        parameters, optimizer_state, env_state, obs, key = state
        key, rollout_key, shuffle_key = jax.random.split(key, 3)
        step_keys = jax.random.split(rollout_key, HORIZON)
        carry, rollout = jax.lax.scan(step_envs, (parameters, env_state, obs), step_keys)
        _, env_state, obs = carry
        advantage = compute_advantages(rollout, network.apply(parameters, obs)[1])
        order = jax.random.permutation(shuffle_key, advantage.size).reshape(MINIBATCH_COUNT, -1)
        minibatches = jax.tree.map(
            lambda column: column.reshape(-1, *column.shape[3:])[order], (rollout, advantage)
        )
        carry, _ = jax.lax.scan(update_parameters, (parameters, optimizer_state), minibatches)
        return *carry, env_state, obs, key

    root_key = jax.random.PRNGKey(0)
    obs, env_state = jax.vmap(env.reset)(jax.random.split(root_key, env_count))
    parameters = network.init(root_key, stack_agents(obs))
    state = (parameters, optimizer.init(parameters), env_state, stack_agents(obs), root_key)

    def advance_training() -> None:
        nonlocal state
        state = jax.block_until_ready(run_iteration(state))

    advance_training()  # compiles
    advance_training()  # the first call's outputs may have other weak types than its inputs
    return create_timed_loop(
        advance_training,
        env_steps_per_call=HORIZON * env_count,
        agent_steps_per_call=HORIZON * env_count * len(env.agents),
    )


if __name__ == "__main__":
    serve_requests(create_measure_fn)
