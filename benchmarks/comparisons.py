"""The cases that compare.py measures, and the target ratios between their speeds."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple


@dataclass(frozen=True)
class BenchmarkCase:
    """One system on one workload."""

    system: str
    """Selects the virtual environment and the script `baselines/time_{system}.py`."""
    label: str
    parameters: dict[str, Any] = field(compare=False)
    """Keyword arguments of the script's `create_measure_fn`."""
    env_counts: tuple[int | None, ...] = (None,)
    """Batch sizes to try; the fastest is then measured. None lets the system choose."""
    thread_count: int = 1


@dataclass(frozen=True)
class Comparison:
    """The speed of `case` divided by the speed of `baseline`."""

    case: BenchmarkCase
    baseline: BenchmarkCase
    target_ratio: float | None
    step_unit: Literal["agent", "env"] = "agent"


class AirCases(NamedTuple):
    duel: BenchmarkCase
    four_vs_four: BenchmarkCase
    ten_vs_ten: BenchmarkCase


class AdapterCases(NamedTuple):
    native: BenchmarkCase
    with_copy: BenchmarkCase
    without_copy: BenchmarkCase


class MaddpgCases(NamedTuple):
    agilerl: BenchmarkCase
    furball: BenchmarkCase
    furball_float32: BenchmarkCase


class PpoCases(NamedTuple):
    furball: BenchmarkCase
    furball_float32: BenchmarkCase
    sb3: BenchmarkCase
    pufferlib: BenchmarkCase


def create_furball_case(
    label: str,
    env_counts: tuple[int | None, ...] = (None,),
    thread_count: int = 1,
    **parameters: Any,
) -> BenchmarkCase:
    return BenchmarkCase("furball", f"Furball {label}", parameters, env_counts, thread_count)


def create_air_case(
    label: str, team_size: int, map_name: str, env_counts: tuple[int, ...], **parameters: Any
) -> BenchmarkCase:
    team = f"{team_size}x standard"
    options = {"red": team, "blue": team, "map": map_name}
    return create_furball_case(label, env_counts, kind="sim", options=options, **parameters)


def create_air_cases(label_suffix: str = "", policy: str | None = None) -> AirCases:
    return AirCases(
        duel=create_air_case(f"duel{label_suffix}", 1, "duel", (256, 1024, 4096), policy=policy),
        four_vs_four=create_air_case(
            f"4v4{label_suffix}", 4, "mountain_corridor", (64, 256, 1024), policy=policy
        ),
        ten_vs_ten=create_air_case(
            f"10v10{label_suffix}", 10, "urban", (16, 64, 256), policy=policy
        ),
    )


def create_adapter_cases(game: str, env_count: int) -> AdapterCases:
    env_counts = (env_count,)
    return AdapterCases(
        native=create_furball_case(f"{game}, no adapter", env_counts, kind="native", game=game),
        with_copy=create_furball_case(
            f"{game}, vector adapter", env_counts, kind="adapter", game=game
        ),
        without_copy=create_furball_case(
            f"{game}, vector adapter, no copy", env_counts, kind="adapter", game=game, copy=False
        ),
    )


def create_maddpg_cases(agent_count: int) -> MaddpgCases:
    label = f"MADDPG, {agent_count} agents"
    sizes = {"agent_count": agent_count, "minibatch_size": 1024}
    return MaddpgCases(
        agilerl=BenchmarkCase("agilerl", f"AgileRL {label}", sizes, (1,)),
        furball=create_furball_case(label, (1,), kind="maddpg", **sizes),
        furball_float32=create_furball_case(
            f"{label}, in float32", (1,), kind="maddpg", precision="float32", **sizes
        ),
    )


def create_ppo_cases(thread_count: int) -> PpoCases:
    suffix = "" if thread_count == 1 else f", {thread_count} cores"
    return PpoCases(
        furball=create_furball_case(f"PPO{suffix}", thread_count=thread_count, kind="train"),
        furball_float32=create_furball_case(
            f"PPO in float32{suffix}", thread_count=thread_count, kind="train", precision="float32"
        ),
        sb3=BenchmarkCase(
            "sb3", f"Stable-Baselines3 PPO{suffix}", {}, (1024, 4096, 16_384), thread_count
        ),
        pufferlib=BenchmarkCase(
            "pufferlib", f"PufferLib PPO{suffix}", {"workload": "ppo"}, (2048, 8192), thread_count
        ),
    )


AIR_RANDOM = create_air_cases()
AIR_ACE = create_air_cases(", aces", policy="ace")
AIR_TWO_CORES = create_air_case("duel, 2 cores", 1, "duel", (1024, 4096, 8192), thread_count=2)
AIR_LARGE_BATCH = create_air_case("65,536 duels", 1, "duel", (65_536,))
PUFFERLIB_TARGET = BenchmarkCase(
    "pufferlib", "PufferLib target", {"workload": "target"}, (32, 128, 512)
)
PUFFERLIB_SCHOOL = BenchmarkCase(
    "pufferlib", "PufferLib school 8v8", {"workload": "school"}, (8, 32, 128)
)
SMAX_LARGE = BenchmarkCase(
    "jaxmarl", "JaxMARL 10m_vs_11m", {"scenario": "10m_vs_11m"}, (8, 32, 128)
)
SMAX_SMALL = BenchmarkCase("jaxmarl", "JaxMARL 2s3z", {"scenario": "2s3z"}, (32, 128))
MICRO = create_furball_case("micro 2s3z", (256, 1024), kind="sim", game="micro")
SPREAD = create_furball_case("spread", (4096, 16_384), kind="sim", game="spread")
VMAS_SPREAD = BenchmarkCase("vmas", "VMAS spread", {}, (8192, 32_768, 131_072))
JAXMARL_SPREAD = BenchmarkCase(
    "jaxmarl", "JaxMARL spread", {"scenario": "MPE_simple_spread_v3"}, (32, 128, 1024)
)
PREY = create_furball_case("prey", (4096, 16_384), kind="sim", game="prey")
MA_GYM_PREY = BenchmarkCase("ma_gym", "ma-gym prey", {}, (1,))
DOUDIZHU = create_furball_case("doudizhu", (256, 1024, 4096), kind="moves")
OPENSPIEL_DOUDIZHU = BenchmarkCase("cards", "OpenSpiel doudizhu", {"workload": "moves"}, (1,))
AIR_ADAPTERS = create_adapter_cases("air", 1024)
MICRO_ADAPTERS = create_adapter_cases("micro", 256)
SPREAD_ADAPTERS = create_adapter_cases("spread", 4096)

PPO_ONE_CORE = create_ppo_cases(thread_count=1)
PPO_TWO_CORES = create_ppo_cases(thread_count=2)
MADDPG_TWO_AGENTS = create_maddpg_cases(agent_count=2)
MADDPG_FOUR_AGENTS = create_maddpg_cases(agent_count=4)
DOUZERO_DMC = BenchmarkCase("cards", "DouZero DMC", {"workload": "dmc"}, (1,))
DMC = create_furball_case("DMC", kind="train", game="doudizhu")
DMC_FLOAT32 = create_furball_case(
    "DMC in float32", kind="train", game="doudizhu", precision="float32"
)

SIMULATOR_CASES = [
    *AIR_RANDOM,
    *AIR_ACE,
    AIR_TWO_CORES,
    AIR_LARGE_BATCH,
    PUFFERLIB_TARGET,
    PUFFERLIB_SCHOOL,
    SMAX_LARGE,
    SMAX_SMALL,
    MICRO,
    SPREAD,
    VMAS_SPREAD,
    JAXMARL_SPREAD,
    PREY,
    MA_GYM_PREY,
    *AIR_ADAPTERS,
    *MICRO_ADAPTERS,
    *SPREAD_ADAPTERS,
    DOUDIZHU,
    OPENSPIEL_DOUDIZHU,
]
TRAINER_CASES = [
    *PPO_ONE_CORE,
    *PPO_TWO_CORES,
    *MADDPG_TWO_AGENTS,
    *MADDPG_FOUR_AGENTS,
    DOUZERO_DMC,
    DMC,
    DMC_FLOAT32,
]
CHART_PANELS = {
    "Simulation": [*AIR_RANDOM, PUFFERLIB_TARGET, PUFFERLIB_SCHOOL, SMAX_SMALL, SMAX_LARGE],
    "Training": [*PPO_ONE_CORE],
}


def list_comparisons() -> list[Comparison]:
    comparisons = [
        Comparison(AIR_RANDOM.duel, PUFFERLIB_TARGET, target_ratio=2),
        Comparison(AIR_RANDOM.duel, PUFFERLIB_SCHOOL, target_ratio=2),
        Comparison(AIR_RANDOM.four_vs_four, PUFFERLIB_TARGET, target_ratio=1),
        Comparison(AIR_RANDOM.ten_vs_ten, SMAX_LARGE, target_ratio=8),
    ]
    # Aces kill each other, and dead agents cost time without counting as agent steps.
    for step_unit in ("agent", "env"):
        for ace_case, random_case in zip(AIR_ACE, AIR_RANDOM, strict=True):
            comparisons.append(
                Comparison(ace_case, random_case, target_ratio=0.75, step_unit=step_unit)
            )
    comparisons += [
        Comparison(MICRO, SMAX_SMALL, target_ratio=8),
        Comparison(SPREAD, VMAS_SPREAD, target_ratio=10),
        Comparison(SPREAD, JAXMARL_SPREAD, target_ratio=10),
    ]
    for adapters in (AIR_ADAPTERS, MICRO_ADAPTERS, SPREAD_ADAPTERS):
        comparisons += [
            Comparison(adapters.with_copy, adapters.native, target_ratio=0.8),
            Comparison(adapters.without_copy, adapters.native, target_ratio=0.8),
        ]
    comparisons.append(Comparison(PREY, MA_GYM_PREY, target_ratio=300))
    for maddpg in (MADDPG_TWO_AGENTS, MADDPG_FOUR_AGENTS):
        comparisons += [
            Comparison(maddpg.furball, maddpg.agilerl, target_ratio=2),
            Comparison(maddpg.furball_float32, maddpg.agilerl, target_ratio=None),
        ]
    comparisons += [
        Comparison(DOUDIZHU, OPENSPIEL_DOUDIZHU, target_ratio=4),
        Comparison(DMC, DOUZERO_DMC, target_ratio=10),
        Comparison(DMC_FLOAT32, DOUZERO_DMC, target_ratio=10),
        Comparison(AIR_TWO_CORES, AIR_RANDOM.duel, target_ratio=1.8),
        Comparison(AIR_LARGE_BATCH, AIR_RANDOM.duel, target_ratio=0.7),
    ]
    for ppo in (PPO_ONE_CORE, PPO_TWO_CORES):
        comparisons += [
            Comparison(ppo.furball, ppo.sb3, target_ratio=4),
            Comparison(ppo.furball, ppo.pufferlib, target_ratio=4),
            Comparison(ppo.furball_float32, ppo.sb3, target_ratio=None),
        ]
    return comparisons
