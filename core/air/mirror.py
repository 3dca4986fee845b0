"""How swapping left and right, a symmetry of the air game, transforms features and choices."""

from ...kernels.air.features import FEATURES
from ...kernels.air.heads import CHOICES
from ..envs.specs import MirrorSymmetry


def _swap_left_and_right(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


def _create_mirror_symmetry() -> MirrorSymmetry:
    feature_names = list(FEATURES)
    feature_indices = []
    feature_signs = []
    for index, name in enumerate(feature_names):
        swapped_name = _swap_left_and_right(name)
        if swapped_name in FEATURES:
            feature_indices.append(feature_names.index(swapped_name))
            feature_signs.append(1)
        else:
            # A vector has the components `...ahead` and `...left`; `time_left` is not one.
            is_lateral_component = (
                name.endswith("left") and name.removesuffix("left") + "ahead" in FEATURES
            )
            feature_indices.append(index)
            feature_signs.append(-1 if is_lateral_component else 1)

    choice_names = [f"{head} {choice}" for head, choices in CHOICES.items() for choice in choices]
    choice_indices = [choice_names.index(_swap_left_and_right(name)) for name in choice_names]
    return MirrorSymmetry(tuple(feature_indices), tuple(feature_signs), tuple(choice_indices))


MIRROR_SYMMETRY = _create_mirror_symmetry()
