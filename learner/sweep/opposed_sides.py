"""The score of a trial in a one-team game whose sides compete, so that their mean says nothing."""

from functools import partial
from statistics import fmean

from ...core.envs.episode_means import compute_episode_means
from ...core.envs.episode_stats import EpisodeStats
from ...core.envs.sides import has_opposed_sides
from ...core.evaluation.evaluate import PolicySource, load_team_policies
from ...core.evaluation.side_episodes import play_episodes
from ...core.game import Options
from ...core.registry import find_game, make
from ..config.train_config import TrainConfig

DETECTION_EPISODE_COUNT = 64
DETECTION_SEED = 0  # the same for every trial, so that all are scored in the same way


def score_opposed_sides(
    config: TrainConfig, options: Options, policy: PolicySource, episode_count: int
) -> float | None:
    """Return the mean over the sides of the return of `policy` as that side against random play.

    It is None if the sides do not compete when all of them play randomly.
    """
    env_count = min(episode_count, find_game(config.game).get_max_env_count(options))
    env = make(config.game, env_count, DETECTION_SEED, config.threads, **options)
    trained_policy, random_policy = load_team_policies(env, policy, "random")

    def play_side(side: str | None, count: int, seed: int) -> EpisodeStats:
        side_policy = trained_policy if side else random_policy
        play = partial(play_episodes, env, side_policy, random_policy)
        stats = play(side=side, episode_count=count, seed=seed)
        assert stats is not None
        return stats

    random_stats = play_side(None, DETECTION_EPISODE_COUNT, DETECTION_SEED)
    if not has_opposed_sides(compute_episode_means(random_stats)):
        return None
    side_stats = [play_side(side, episode_count, config.seed) for side in env.sides]
    return fmean(stats.return_sum / episode_count for stats in side_stats)
