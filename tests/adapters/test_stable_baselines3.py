"""Another library's trainer learns one of Furball's games through the Gymnasium adapter."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from furball.adapters import gym_env


def create_vector_env(env_count, seed):
    return make_vec_env(lambda: gym_env("air", stage=1, time_limit=150), env_count, seed)


def evaluate_mean_return(model):
    env = create_vector_env(env_count=20, seed=100)
    mean_return, _ = evaluate_policy(model, env, n_eval_episodes=60, deterministic=False)
    return mean_return


def test_stable_baselines3_improves_on_an_air_stage():
    model = PPO(
        "MlpPolicy",
        create_vector_env(env_count=8, seed=0),
        n_steps=512,
        batch_size=512,
        n_epochs=5,
        learning_rate=1e-3,
        seed=0,
        device="cpu",
    )
    initial_return = evaluate_mean_return(model)
    model.learn(60_000)
    assert evaluate_mean_return(model) > initial_return + 0.3
