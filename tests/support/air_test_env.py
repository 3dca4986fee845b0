"""Sets up a position in the real air game, and reads back the result of stepping it."""

import cmath
import math

import numpy as np

from furball.core import make
from furball.core.air import FEATURES
from furball.kernels.air.heads import CHOICES, HEAD_OFFSETS

RED, BLUE = 0, 1
FEATURE_INDEX = {name: index for index, name in enumerate(FEATURES)}
FAR_CORNER = 1500 + 1500j


def create_action(**choices):
    """Return one index per head, such as for `fire="gun"`. Other heads take the no-op."""
    return [names.index(choices.get(head, names[0])) for head, names in CHOICES.items()]


def sample_random_actions(env, rng):
    return rng.integers(0, env.heads, (env.num_envs, len(env.team), len(env.heads)))


class AirTestEnv:
    """Writes apply to every env of the batch, and reads come from env 0.

    The default map, "range", is flat. Positions are x + iy, and headings are degrees from east.
    """

    def __init__(self, env_count=1, **options):
        self.env = make("air", env_count, **{"map": "range", **options})
        self.last_step = self.env.reset()

    def set_unit(self, team, slot=0, position=None, heading=None, **fields):
        """`fields` are those of the record `Unit`."""
        if position is not None:
            fields |= {"x": position.real, "y": position.imag}
        if heading is not None:
            direction = cmath.rect(1, math.radians(heading))
            fields |= {"dx": direction.real, "dy": direction.imag}
        state = self.env.state_dict()
        for name, value in fields.items():
            state[f"units.{name}"][:, team, slot] = value
        self.env.load_state_dict(state)

    def set_stationary_unit(self, team, slot=0, **fields):
        self.set_unit(team, slot, speed=0, **fields)

    def get_field(self, name, team, slot=0):
        return self.env.state_dict()[f"units.{name}"][0, team, slot]

    def get_position(self, team, slot=0):
        return complex(self.get_field("x", team, slot), self.get_field("y", team, slot))

    def get_damage(self, team, slot=0):
        return self.get_field("spec.hit_points", team, slot) - self.get_field("health", team, slot)

    def get_feature(self, name, agent_index=0):
        return self.last_step.obs[0, agent_index, FEATURE_INDEX[name]]

    def is_legal(self, head, choice, agent_index=0):
        offset = HEAD_OFFSETS[list(CHOICES).index(head)]
        return bool(self.last_step.mask[0, agent_index, offset + CHOICES[head].index(choice)])

    def step(self, *actions, step_count=1):
        """`actions` are those of the first agents. The other agents take the no-op."""
        noop_count = len(self.env.team) - len(actions)
        rows = [*actions, *[create_action()] * noop_count]
        for _ in range(step_count):
            self.last_step = self.env.step(np.tile(rows, (self.env.num_envs, 1, 1)))
        return self.last_step

    def acquire_lock(self, choice="nearest aircraft"):
        """Take one step in which agent 0 detects the enemy, and one in which it locks it."""
        self.step()
        self.step(create_action(target=choice))
        assert self.get_feature("lock.status") != 0

    def block_lines_of_sight(self):
        self.env.compiled_scenario.static_data.visibility[:] = 0


def create_tail_chase(distance, **options):
    """Red is `distance` behind blue, and both fly east."""
    test_env = AirTestEnv(**options)
    test_env.set_unit(RED, position=-1000, heading=0)
    test_env.set_unit(BLUE, position=distance - 1000, heading=0)
    return test_env


def create_locked_tail_chase(distance, **options):
    test_env = create_tail_chase(distance, **options)
    test_env.acquire_lock()
    return test_env


def write_scenario(directory, text):
    path = directory / "scenario.toml"
    path.write_text(text, encoding="utf-8")
    return str(path)


def create_base_attack(directory, objective_type, *other_types, goal="destroy"):
    """A duel in which blue's aircraft is out of the way. Its ground units start at slot 1."""
    units = [f'{{type = "{objective_type}", objective = true}}']
    units += [f'{{type = "{type_name}"}}' for type_name in other_types]
    text = f"""
        goals = ["{goal}"]
        [red]
        aircraft = "standard"
        [blue]
        aircraft = "standard"
        ground = [{", ".join(units)}]
    """
    test_env = AirTestEnv(scenario=write_scenario(directory, text))
    test_env.set_stationary_unit(BLUE, position=FAR_CORNER, heading=45)
    return test_env
