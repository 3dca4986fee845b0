"""The training settings, in sections. Each is declared once, with its range and help text.

The defaults here are those of the air game. `resolve.py` applies the defaults of the chosen
algorithm and game to the settings that the user did not give.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from ...core.common.errors import normalize_name
from ...core.common.validation import Fraction, Seed, ThreadCount
from .fields import (
    DMC_ALGORITHMS,
    OFF_POLICY_ALGORITHMS,
    PPO_ALGORITHMS,
    AlgorithmName,
    ConfigSection,
    define_setting,
)

MAX_SAMPLE_COUNT = 1 << 24
MAX_LEARNING_RATE_SCALE = 2.0
# In the order of the `shape` of a trained Dou Dizhu policy.
DMC_SHAPE_SETTINGS = ("width", "depth", "rnn_hidden_size", "teammate")

PositiveFloat = Annotated[float, Field(ge=1e-9, le=1e9)]
Coefficient = Annotated[float, Field(ge=0, le=100)]
SampleCount = Annotated[int, Field(ge=1, le=MAX_SAMPLE_COUNT)]
RewardFunction = Callable[[Mapping[str, np.ndarray]], np.ndarray]
NetworkFactory = Callable[[int, int], Any]


def is_local_cluster(address: str | None) -> bool:
    """Return whether the Ray `address` asks for a private cluster on this machine."""
    return normalize_name(address or "local") == "local"


class RunConfig(ConfigSection):
    """The algorithm, the budget, the output directory and the hardware."""

    help_title: ClassVar[str] = "Run"

    algo: AlgorithmName = define_setting(
        "ppo",
        "The algorithm. ppo and mappo (PPO with a centralized critic) are on-policy; ddpg and "
        "maddpg are off-policy; dmc (Deep Monte Carlo) is for doudizhu.",
    )
    minutes: Annotated[float, Field(ge=1e-3, le=1e6)] | None = define_setting(
        None, "The training budget in wall-clock minutes. It applies unless --steps is given."
    )
    steps: Annotated[int, Field(ge=1, le=10**15)] | None = define_setting(
        None,
        "The training budget in samples (agent steps), rounded up to whole rollouts. With this "
        "budget, the same seed gives the same policy on the CPU.",
    )
    early_stop_fraction: Fraction | None = define_setting(
        None,
        "Stop early once the mean return has not reached a new maximum for this fraction of the "
        "budget. Episodes of a policy against itself do not count. By default, training uses the "
        "whole budget.",
    )
    eval_fraction: Annotated[float, Field(ge=0, le=0.5)] = define_setting(
        0.04,
        "The maximum fraction of the run's time for periodic evaluation on fresh episodes, which "
        "does not affect what a --steps run learns. 0 disables it.",
        algorithms=PPO_ALGORITHMS + OFF_POLICY_ALGORITHMS,
    )
    seed: Seed = define_setting(
        0, "The random seed of the envs, the initial weights and the action sampling."
    )
    out: Path | None = define_setting(
        None, "The run directory. The default is the first unused runs/GAME-N."
    )
    resume: bool = define_setting(
        False,
        "Resume the run in --out, or else the game's latest run. Only its budget, threads, "
        "device, workers and learning rates may change.",
    )
    opponent: str | None = define_setting(
        None,
        'The opponent: a scripted policy, a saved policy, "self" for self-play, or "league". '
        "Giving one trains on a single scenario, without the curriculum.",
    )
    threads: ThreadCount | None = define_setting(
        None, "The number of CPU threads, per worker with --workers. The default uses all cores."
    )
    workers: Annotated[int, Field(ge=0, le=1024)] = define_setting(
        0,
        "The number of Ray workers. They collect rollouts, and for ppo and mappo also compute "
        "gradients. 0 trains in this process.",
    )
    ray_address: str | None = define_setting(
        None,
        'The address of the Ray cluster to join. The default, "local", starts a private cluster '
        "on this machine.",
    )
    worker_timeout: Annotated[float, Field(ge=1, le=86_400)] = define_setting(
        60.0, "A worker whose heartbeat shows no progress for this many seconds is replaced."
    )
    device: Literal["auto", "cpu", "cuda"] = define_setting(
        "cpu",
        "Where to train. With cuda, ppo and mappo also run the built-in games on the GPU, with a "
        "larger default --rollout and --minibatch; with --workers, on each worker's GPU. auto is "
        "cuda where that is faster.",
    )
    precision: Literal["auto", "float32", "bfloat16"] = define_setting(
        "auto",
        "The precision of matrix multiplications; auto is bfloat16 where the hardware supports "
        "it. The weights are always float32.",
    )

    @property
    def is_off_policy(self) -> bool:
        return self.algo in OFF_POLICY_ALGORITHMS

    @property
    def learning_rate_scale(self) -> float:
        """The factor on PPO's learning rates: more workers give a less noisy gradient."""
        return min(max(self.workers, 1) ** 0.5, MAX_LEARNING_RATE_SCALE)


class NetworkConfig(ConfigSection):
    """The architecture and the initial weights of the actor and the critic."""

    help_title: ClassVar[str] = "Network"

    width: Annotated[int, Field(ge=1, le=4096)] = define_setting(
        256, "The number of units in each hidden layer."
    )
    depth: Annotated[int, Field(ge=1, le=16)] = define_setting(2, "The number of hidden layers.")
    activation: Literal["relu", "tanh"] = define_setting(
        "relu",
        "The activation function of the hidden layers.",
        algorithms=PPO_ALGORITHMS + OFF_POLICY_ALGORITHMS,
    )
    rnn_hidden_size: Annotated[int, Field(ge=0, le=4096)] = define_setting(
        0,
        "The hidden size of a GRU after the hidden layers, or for dmc of an LSTM over the move "
        "history. 0 gives a feedforward network.",
        algorithms=PPO_ALGORITHMS + DMC_ALGORITHMS,
    )
    parameter_sharing: Literal["shared", "team", "agent"] = define_setting(
        "shared",
        "Which agents share parameters: one network for all agents, one per team, or one per "
        "agent.",
        algorithms=PPO_ALGORITHMS + OFF_POLICY_ALGORITHMS,
    )
    critic: Literal["agent", "global", "local"] = define_setting(
        "agent",
        "The input of mappo's critic: the agent's observation and the global state (agent), the "
        "global state only (global), or the observation only (local).",
        algorithms=PPO_ALGORITHMS,
    )
    symmetry: Literal["mirror", "none"] = define_setting(
        "mirror",
        "mirror makes the network equivariant to left-right reflection, in games that have that "
        "symmetry; none leaves it unconstrained.",
        algorithms=PPO_ALGORITHMS,
    )
    obs_normalization: Literal["running", "none"] = define_setting(
        "none",
        "running standardizes each feature of the observation and of the critic's state by its "
        "running mean and standard deviation, and is the default for games that are not built "
        "in; none uses raw values. With --init, the initial policy determines it.",
        algorithms=PPO_ALGORITHMS + OFF_POLICY_ALGORITHMS,
    )
    init: str | None = define_setting(
        None,
        "A trained policy whose architecture and weights initialize the network, for fine-tuning.",
        algorithms=PPO_ALGORITHMS + DMC_ALGORITHMS,
    )


class OptimizerConfig(ConfigSection):
    """The optimizer, its learning rates and their schedule."""

    help_title: ClassVar[str] = "Optimizer"

    optimizer: Literal["muon", "adam"] = define_setting(
        "muon",
        "muon uses Muon for the hidden weight matrices and Adam for the other parameters; adam "
        "uses Adam for all of them.",
        algorithms=PPO_ALGORITHMS + DMC_ALGORITHMS,
    )
    learning_rate: PositiveFloat = define_setting(0.003, "The initial learning rate of Adam.")
    muon_learning_rate: PositiveFloat = define_setting(
        0.02, "The initial learning rate of Muon.", algorithms=PPO_ALGORITHMS + DMC_ALGORITHMS
    )
    critic_learning_rate: PositiveFloat | None = define_setting(
        None,
        "The initial Adam learning rate of a separate critic, whose Muon learning rate scales in "
        "proportion. If unset, it equals --learning-rate.",
        algorithms=PPO_ALGORITHMS + OFF_POLICY_ALGORITHMS,
    )
    weight_decay: Annotated[float, Field(ge=0, le=10)] = define_setting(
        0.0,
        "Decoupled weight decay of Muon's matrices: each step shrinks them by this value times "
        "the learning rate.",
        algorithms=PPO_ALGORITHMS + DMC_ALGORITHMS,
    )
    schedule: Literal["linear", "cosine", "constant", "adaptive"] = define_setting(
        "linear",
        "How the learning rates anneal to 0, and other settings to their --final-* values, over "
        "the budget. adaptive lowers the learning rates whenever the mean return stops "
        "improving, and raises them again when it improves.",
    )
    max_grad_norm: PositiveFloat = define_setting(
        1.0, "The maximum L2 norm of the gradient; a larger gradient is scaled down to it."
    )


class LeagueConfig(ConfigSection):
    """The curriculum, and the self-play league that follows its last stage."""

    help_title: ClassVar[str] = "Curriculum and league"

    start_stage: Annotated[int, Field(ge=0, le=100)] = define_setting(
        0,
        "The index of the first curriculum stage to train on. One past the last stage starts "
        "with the league.",
    )
    stage_budget: Fraction = define_setting(
        0.04,
        "The maximum fraction of the budget for one curriculum stage. After it, training "
        "advances even if the win rate is below the promotion threshold.",
    )
    league: tuple[Fraction, Fraction, Fraction] = define_setting(
        (0.5, 0.35, 0.15),
        "The relative frequencies of league episodes against the current policy (self-play), "
        "past policies and scripted policies.",
    )
    snapshots: Annotated[int, Field(ge=1, le=1000)] = define_setting(
        50, "The number of frozen copies of the policy added to the league over the whole budget."
    )
    pfsp_exponent: Annotated[float, Field(ge=0, le=10)] = define_setting(
        2.0,
        "The exponent p of prioritized fictitious self-play (PFSP): a past policy's sampling "
        "weight grows as (1 - win rate against it)^p. 0 samples uniformly.",
    )

    @property
    def opponent_fractions(self) -> tuple[float, float, float]:
        """`league`, normalized: the fractions of self-play, past and scripted opponents."""
        total = sum(self.league)
        self_play, past, scripted = self.league
        return self_play / total, past / total, scripted / total


class BatchConfig(ConfigSection):
    """The batch sizes, which every algorithm has."""

    rollout: SampleCount = define_setting(
        196_608, "The number of samples (agent steps) collected over all envs for each update."
    )
    minibatch: SampleCount = define_setting(
        8192, "The number of samples in each gradient step (batch_size in SB3)."
    )
    epochs: Annotated[int, Field(ge=1, le=100)] = define_setting(
        1,
        "The number of passes over each rollout; for ddpg and maddpg, the number of gradient "
        "steps after each step of all envs (gradient_steps in SB3).",
    )


class DiscountConfig(ConfigSection):
    """The discount of PPO and DDPG."""

    gamma: Fraction = define_setting(0.995, "The discount factor per env step.")


class TraceConfig(ConfigSection):
    """The trace decay of PPO and DMC."""

    gae_lambda: Fraction = define_setting(
        0.95,
        "The lambda of generalized advantage estimation (GAE), or of dmc's lambda-returns. 0 "
        "bootstraps after one step; 1 uses Monte Carlo returns.",
    )


class NoiseConfig(ConfigSection):
    """The exploration noise of DDPG and DMC."""

    noise: Coefficient = define_setting(
        1.0,
        "The initial scale of the exploration noise: Gumbel noise on logits or Q-values, or "
        "Gaussian noise on continuous actions.",
    )
    final_noise: Coefficient = define_setting(
        0.1, "The scale of the exploration noise at the end of its annealing."
    )


class PPOConfig(BatchConfig, DiscountConfig, TraceConfig):
    """The rollouts, rewards and losses of PPO and MAPPO."""

    horizon: Annotated[int, Field(ge=1, le=4096)] = define_setting(
        32,
        "The number of steps that each env runs per rollout (n_steps in SB3). With --rollout, it "
        "determines the number of envs.",
    )
    clip_range: PositiveFloat = define_setting(
        0.2, "The initial clipping range of PPO: how far the probability ratio may move from 1."
    )
    final_clip_range: PositiveFloat | None = define_setting(
        None, "The clipping range at the end of training. If unset, --clip-range stays constant."
    )
    clip_range_vf: PositiveFloat = define_setting(
        0.5,
        "The clipping range of the value function, in normalized units: standard deviations of "
        "the return.",
    )
    value_scale: Literal["running", "rms", "none"] = define_setting(
        "running",
        "running normalizes the value targets by their running mean and standard deviation; "
        "rms only divides them by their running root mean square; none uses raw returns.",
    )
    vf_coef: Coefficient = define_setting(4.0, "The coefficient of the value loss.")
    ent_coef: Fraction = define_setting(0.003, "The initial coefficient of the entropy bonus.")
    final_ent_coef: Fraction = define_setting(
        0.0003, "The coefficient of the entropy bonus at the end of training."
    )
    bc_coef: Coefficient = define_setting(
        0.3,
        "The initial coefficient of the behavior cloning loss, which imitates the game's "
        "scripted teacher on one action head (in air, when to fire).",
    )
    shaping_anneal_fraction: Annotated[float, Field(ge=0, le=1e6)] = define_setting(
        0.5,
        "The fraction of the budget over which reward shaping and --bc-coef anneal linearly to "
        "0. The value 0 disables the annealing.",
    )
    team_reward: Fraction = define_setting(
        0.8,
        "The initial weight of the team's mean reward in each agent's reward: 0 is purely "
        "individual, and 1 is fully shared.",
    )
    final_team_reward: Fraction | None = define_setting(
        None,
        "The weight of the team's mean reward at the end of training. If unset, --team-reward "
        "stays constant.",
    )
    credit: bool = define_setting(
        False,
        "Log credit assignment diagnostics: each agent's advantage relative to its team's, and "
        "the agreement between the agents' gradients.",
    )

    def get_worker_rollout_size(self, worker_count: int) -> int:
        """Return the samples per worker: an equal part of `rollout`, but at least a minibatch."""
        equal_part = self.rollout // max(worker_count, 1)
        return max(equal_part, min(self.minibatch, self.rollout))

    def get_shaping_scale(self, progress: float) -> float:
        """Return the factor on reward shaping and `bc_coef`, at `progress` in [0, 1]."""
        if not self.shaping_anneal_fraction:
            return 1
        return max(1 - progress / self.shaping_anneal_fraction, 0)


class DDPGConfig(BatchConfig, DiscountConfig, NoiseConfig):
    """The exploration, replay buffer and losses of DDPG and MADDPG."""

    tau: Fraction = define_setting(
        0.01, "The soft update (Polyak averaging) coefficient of the target networks."
    )
    exploration_fraction: Fraction = define_setting(
        0.8, "The fraction of the budget over which --noise anneals linearly to --final-noise."
    )
    optimism: Annotated[float, Field(ge=0, le=10)] = define_setting(
        0.0,
        "How strongly the actor loss favors samples with high Q-values; 0 weights all equally. "
        "It anneals to 0 over --exploration-fraction.",
    )
    actor_feature_reg: Coefficient = define_setting(
        0.001,
        "The coefficient of an L2 penalty on the actor's raw outputs, which keeps them from "
        "saturating.",
    )
    reward_scale: PositiveFloat = define_setting(
        1.0, "The factor on the rewards in the critics' targets."
    )
    reward_normalization: Literal["running", "none"] = define_setting(
        "none",
        "running divides each agent's rewards by their running root mean square, before "
        "--reward-scale, and is the default for games that are not built in; none uses raw "
        "rewards.",
    )
    buffer_size: Annotated[int, Field(ge=1, le=10**12)] = define_setting(
        262_144, "The capacity of the replay buffer in env steps, each with all of its agents."
    )
    prioritized_replay_alpha: Fraction = define_setting(
        0.0,
        "The exponent of prioritized experience replay: a transition is sampled in proportion "
        "to its TD error to this power. 0 is uniform; 0.6 is typical.",
    )


class DMCConfig(BatchConfig, TraceConfig, NoiseConfig):
    """The objective, exploration and actor queue of Deep Monte Carlo."""

    objective: Literal["wp", "adp"] = define_setting(
        "wp",
        "What to maximize: the winning percentage (wp), or the average difference in points "
        "(adp), which each bomb doubles.",
    )
    teammate: Annotated[int, Field(ge=0, le=4096)] = define_setting(
        32,
        "The number of units that encode the last five moves of a peasant's teammate. 0 removes "
        "that encoder.",
    )
    epsilon: Fraction = define_setting(
        0.01,
        "The probability of a uniformly random move (epsilon-greedy). The other moves maximize "
        "the Q-value plus --noise.",
    )
    queue: Annotated[int, Field(ge=1, le=64)] = define_setting(
        2,
        "The number of rollouts requested from the actors in advance, which bounds the policy "
        "lag. The default is half the thread count, from 2 to 8.",
    )
