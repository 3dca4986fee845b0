"""The PPO update: from a rollout to advantages, minibatches and clipped gradient steps."""

from collections.abc import Iterator, Mapping
from functools import partial

import torch
from torch import Tensor

from ....core.common.state import StateDict
from ...collection.base import RolloutBatch
from ...common.cuda_graphs import capture_cuda_graph
from ...common.device import DeviceSpec
from ...common.optimizers import MuonWithAdam
from ...common.phase_timer import PhaseTimer
from ...common.statistics import compute_explained_variance, compute_moments
from ...common.tensors import copy_to_arrays, load_arrays, load_generator_state
from ...config.sections import PPOConfig
from ...networks.base import ActorCritic
from ...networks.distributions import create_distribution
from .advantages import BatchMoments, estimate_advantages
from .behavior_cloning import BehaviorCloningLoss
from .diagnostics import compute_agent_advantage_metrics, compute_gradient_agreement_metrics
from .hyperparameters import Hyperparameters
from .losses import compute_ppo_loss
from .results import LOSS_METRIC_NAMES, GradientSums, LossSums, UpdateResult
from .train_batch import TrainBatch, build_train_batch, iterate_minibatches
from .value_normalizer import ValueNormalizer


class PPO:
    """Updates `network` from rollouts. It owns no env, curriculum or league.

    `update_policy` runs the whole update. Its steps are public, so that Ray workers can compute
    advantages and gradients while a driver applies their sums.
    `rng` shuffles the minibatches, and is part of `state_dict`. A collector may share it.
    """

    def __init__(
        self,
        network: ActorCritic,
        optimizer: MuonWithAdam,
        config: PPOConfig,
        *,
        max_grad_norm: float,
        rng: torch.Generator,
        device_spec: DeviceSpec,
        timer: PhaseTimer,
        behavior_cloning: BehaviorCloningLoss | None = None,
        initial_value_std: float = 1.0,
    ) -> None:
        self.network = network
        self.optimizer = optimizer
        self.config = config
        self.rng = rng
        self.device_spec = device_spec
        self.timer = timer
        self.parameters = [
            parameter for parameter in network.parameters() if parameter.requires_grad
        ]
        self.distribution = create_distribution(network.layout)
        self.value_normalizer = ValueNormalizer(
            initial_value_std if config.value_scale != "none" else 1,
            is_centered=config.value_scale != "rms",
        )
        self._max_grad_norm = max_grad_norm
        self._behavior_cloning = behavior_cloning
        # In the units of the network's value. It is a tensor so that a CUDA graph sees changes.
        self._clip_range_vf = torch.tensor(config.clip_range_vf, device=device_spec.device)
        self._compiled_sum_losses = device_spec.compile_function(self._sum_losses)
        self._compiled_set_gradients = device_spec.compile_function(self._set_gradients)
        self._train_on_minibatch = self._take_gradient_step
        if device_spec.is_gpu and network.has_static_shapes:
            self._train_on_minibatch = capture_cuda_graph(self._take_gradient_step)

    def update_policy(
        self, rollout: RolloutBatch, hyperparameters: Hyperparameters
    ) -> UpdateResult:
        """Take one gradient step per minibatch, for `config.epochs` passes over `rollout`."""
        batch, moments = self.build_train_batch(rollout, hyperparameters)
        device = self.device_spec.device
        hyperparameter_tensor = torch.tensor(hyperparameters, dtype=torch.float32, device=device)
        statistics = torch.zeros(1 + len(LOSS_METRIC_NAMES), dtype=torch.float64, device=device)
        phase_name = "update, as one graph" if self.device_spec.is_gpu else "optimizer"
        diagnostics: dict[str, float] = {}
        for minibatch_index, minibatch in enumerate(self.iterate_minibatches(batch)):
            if minibatch_index == 0:
                diagnostics = self.compute_diagnostics(minibatch)
            statistics += self._train_on_minibatch(minibatch, hyperparameter_tensor)
            self.timer.end_phase(phase_name)
        return self.finish_update(
            LossSums.from_tensor(statistics), moments, diagnostics, hyperparameters
        )

    def build_train_batch(
        self, rollout: RolloutBatch, hyperparameters: Hyperparameters
    ) -> tuple[TrainBatch, BatchMoments]:
        """Compute advantages, update the normalizers and normalize, without workers."""
        batch, moments = self.compute_advantages(rollout, hyperparameters)
        self.update_normalizers(moments)
        return self.prepare_batch(batch, moments, hyperparameters), moments

    def compute_advantages(
        self, rollout: RolloutBatch, hyperparameters: Hyperparameters
    ) -> tuple[TrainBatch, BatchMoments]:
        """Return the samples, with advantages and targets in units of reward, and their moments."""
        advantage, value_target = estimate_advantages(
            rollout,
            gamma=self.config.gamma,
            gae_lambda=self.config.gae_lambda,
            team_reward=float(hyperparameters.team_reward),
            value_mean=self.value_normalizer.mean,
            value_std=self.value_normalizer.std,
        )
        batch = build_train_batch(rollout, advantage, value_target)
        moments = BatchMoments(
            value_target=compute_moments(batch.value_target, batch.is_valid),
            advantage=compute_moments(batch.advantage, batch.is_valid),
            inputs=self.network.compute_input_moments(batch.inputs, batch.is_valid),
        )
        return batch, moments

    def update_normalizers(self, moments: BatchMoments) -> None:
        """Call this once per rollout, with the sum of all workers' `moments`."""
        self.network.update_input_statistics(moments.inputs)
        if self.config.value_scale != "none":
            self.value_normalizer.update_moments(moments.value_target)
        else:
            # The values are not normalized, but `clip_range_vf` is still in standard deviations.
            self._clip_range_vf.fill_(self.config.clip_range_vf * moments.value_target.std)

    def prepare_batch(
        self, batch: TrainBatch, moments: BatchMoments, hyperparameters: Hyperparameters
    ) -> TrainBatch:
        """Normalize the advantages and targets, and add the teacher's actions if they are used."""
        normalizer = self.value_normalizer
        batch = batch._replace(
            advantage=(batch.advantage - moments.advantage.mean) / moments.advantage.std,
            value_target=(batch.value_target - normalizer.mean) / normalizer.std,
        )
        if self._behavior_cloning is not None and hyperparameters.bc_coef:
            teacher_actions = self._behavior_cloning.compute_teacher_actions(
                batch.inputs.obs, batch.action_mask
            )
            batch = batch._replace(teacher_actions=teacher_actions)
        elif self._behavior_cloning is not None and self.device_spec.is_compiled:
            # Any actions will do with a coefficient of 0, and None would need another compilation.
            teacher_actions = self._behavior_cloning.select_head(batch.actions)
            batch = batch._replace(teacher_actions=teacher_actions)
        self.timer.end_phase("advantages")
        return batch

    def iterate_minibatches(self, batch: TrainBatch) -> Iterator[TrainBatch]:
        """Yield the minibatches of all epochs."""
        config = self.config
        # On a GPU each new shape costs a CUDA graph, so a small batch is padded, not used as it is.
        padded_size = min(config.minibatch, config.rollout) if self.device_spec.is_gpu else 0
        minibatches = iterate_minibatches(
            batch, config.minibatch, config.epochs, self.rng, padded_size
        )
        for minibatch in minibatches:
            self.timer.end_phase("shuffle")
            yield minibatch

    def evaluate_network(self, minibatch: TrainBatch) -> tuple[Tensor, Tensor]:
        """Return the current network's logits and normalized value for each row."""
        inputs = minibatch.inputs
        if inputs.hidden_state is not None:
            inputs = inputs._replace(hidden_state=inputs.hidden_state[:: minibatch.sequence_length])
        logits, value, _ = self.network(inputs)
        return logits, value

    def compute_gradients(
        self, minibatch: TrainBatch, hyperparameters: Hyperparameters
    ) -> GradientSums:
        """Return the gradient of the loss and its metrics, summed over the valid rows."""
        return self._differentiate_loss(*self._sum_losses(minibatch, hyperparameters))

    def apply_gradients(
        self, gradient_sums: GradientSums, hyperparameters: Hyperparameters
    ) -> None:
        """Take one optimizer step along the mean gradient, clipped to `max_grad_norm`."""
        self._compiled_set_gradients(gradient_sums.gradients, gradient_sums.sample_count)
        self.optimizer.step(hyperparameters.learning_rate_scale)

    def compute_diagnostics(self, minibatch: TrainBatch) -> dict[str, float]:
        """Return the credit assignment metrics, or {} unless `config.credit` is set."""
        agent_index = minibatch.inputs.agent_index
        if not self.config.credit or agent_index is None:
            return {}
        is_valid = minibatch.is_valid
        metrics = compute_agent_advantage_metrics(minibatch.advantage, agent_index, is_valid)
        if not self.network.roles:
            compute_gradient = partial(self._compute_policy_gradient, minibatch)
            metrics |= compute_gradient_agreement_metrics(compute_gradient, agent_index, is_valid)
        return metrics

    def finish_update(
        self,
        loss_sums: LossSums,
        moments: BatchMoments,
        diagnostics: Mapping[str, float],
        hyperparameters: Hyperparameters,
    ) -> UpdateResult:
        """Call this after the last gradient step. `loss_sums` covers all epochs and workers."""
        # The optimizer's rounding errors are not symmetric, and would accumulate.
        self.network.symmetrize_weights()
        metrics = {
            **loss_sums.compute_means(),
            "weight_norm": torch.nn.utils.get_total_norm(self.parameters).item(),
            "learning_rate": self.optimizer.get_learning_rate(
                float(hyperparameters.learning_rate_scale)
            ),
            "explained_variance": compute_explained_variance(
                moments.advantage, moments.value_target
            ),
            **diagnostics,
        }
        return UpdateResult(round(loss_sums.sample_count / self.config.epochs), metrics)

    def model_state_dict(self) -> StateDict:
        """Return the part of `state_dict` that a worker needs to compute gradients."""
        return {
            "network": copy_to_arrays(self.network.state_dict()),
            "value_normalizer": self.value_normalizer.state_dict(),
        }

    def load_model_state_dict(self, state: StateDict) -> None:
        load_arrays(self.network.state_dict(), state["network"])
        self.value_normalizer.load_state_dict(state["value_normalizer"])

    def state_dict(self) -> StateDict:
        return {
            **self.model_state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "rng": self.rng.get_state().numpy(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.load_model_state_dict(state)
        self.optimizer.load_state_dict(state["optimizer"])
        load_generator_state(self.rng, state["rng"])

    def _take_gradient_step(self, minibatch: TrainBatch, hyperparameter_tensor: Tensor) -> Tensor:
        """Take the fields of `Hyperparameters` as one tensor. Return the step's statistics."""
        hyperparameters = Hyperparameters._make(hyperparameter_tensor.unbind())
        gradient_sums = self._differentiate_loss(
            *self._compiled_sum_losses(minibatch, hyperparameters)
        )
        self.apply_gradients(gradient_sums, hyperparameters)
        return gradient_sums.stack_statistics()

    def _sum_losses(
        self, minibatch: TrainBatch, hyperparameters: Hyperparameters
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the sums of the loss, of its metrics and of 1, over the valid rows."""
        logits, value = self.evaluate_network(minibatch)
        log_prob, entropy = self.distribution.evaluate_actions(
            logits, minibatch.action_mask, minibatch.actions
        )
        bc_loss = None
        if self._behavior_cloning is not None and minibatch.teacher_actions is not None:
            bc_loss = self._behavior_cloning.compute_loss(
                logits, minibatch.action_mask, minibatch.teacher_actions
            )
        loss, metrics = compute_ppo_loss(
            minibatch,
            hyperparameters,
            log_prob=log_prob,
            entropy=entropy,
            value=value,
            clip_range_vf=self._clip_range_vf,
            bc_loss=bc_loss,
        )
        sample_weights = minibatch.is_valid.float()
        with torch.no_grad():
            metric_sums = torch.stack(metrics) @ sample_weights
        return loss @ sample_weights, metric_sums, sample_weights.sum()

    def _differentiate_loss(
        self, loss_sum: Tensor, metric_sums: Tensor, sample_count: Tensor
    ) -> GradientSums:
        self.timer.end_phase("forward")
        gradients = torch.autograd.grad(loss_sum, self.parameters, materialize_grads=True)
        self.timer.end_phase("backward")
        return GradientSums(gradients, metric_sums, sample_count)

    def _set_gradients(self, gradient_sums: tuple[Tensor, ...], sample_count: Tensor) -> None:
        sample_count = sample_count.clamp(min=1)
        for parameter, gradient_sum in zip(self.parameters, gradient_sums, strict=True):
            parameter.grad = gradient_sum / sample_count
        self.network.symmetrize_gradients()
        torch.nn.utils.clip_grad_norm_(self.parameters, self._max_grad_norm, foreach=True)

    def _compute_policy_gradient(self, minibatch: TrainBatch, row_mask: Tensor) -> Tensor:
        """Return the gradient of the policy loss alone over `row_mask`, as one vector."""
        hyperparameters = Hyperparameters(vf_coef=0.0, ent_coef=0.0, bc_coef=0.0)
        gradient_sums = self.compute_gradients(
            minibatch._replace(is_valid=row_mask), hyperparameters
        )
        return torch.cat([gradient.flatten() for gradient in gradient_sums.gradients])
