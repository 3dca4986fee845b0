"""The six action heads. Choice 0 of each head is a no-op and is always legal."""

from itertools import accumulate

CHOICES = {
    "look": (
        "ahead",
        "ahead left",
        "left",
        "behind left",
        "behind",
        "behind right",
        "right",
        "ahead right",
    ),
    "fire": ("hold", "gun", "release", "decoy"),
    "throttle": ("cruise", "afterburner", "airbrake"),
    "turn": ("straight", "left", "right"),
    "target": ("keep", "nearest aircraft", "next contact", "nearest ground target", "unlock"),
    "share": ("nothing", "locked target", "contact 0", "contact 1", "contact 2", "contact 3"),
}
HEAD_SIZES = tuple(len(choices) for choices in CHOICES.values())
HEAD_OFFSETS = tuple(accumulate(HEAD_SIZES[:-1], initial=0))  # into the action mask
MASK_SIZE = sum(HEAD_SIZES)

LOOK, FIRE, THROTTLE, TURN, TARGET, SHARE = range(len(HEAD_SIZES))

SECTOR_COUNT = HEAD_SIZES[LOOK]  # counterclockwise from the nose, 45° apart
SECTOR_MASK = SECTOR_COUNT - 1  # `sector & SECTOR_MASK` is `sector % SECTOR_COUNT`
HOLD, GUN, RELEASE, DECOY = range(HEAD_SIZES[FIRE])
CRUISE, AFTERBURNER, AIRBRAKE = range(HEAD_SIZES[THROTTLE])
STRAIGHT, LEFT, RIGHT = range(HEAD_SIZES[TURN])
KEEP, NEAREST_AIRCRAFT, NEXT_CONTACT, NEAREST_GROUND, UNLOCK = range(HEAD_SIZES[TARGET])
SHARE_NOTHING, SHARE_LOCK, SHARE_CONTACT = range(3)  # contact `i` is `SHARE_CONTACT + i`
SHAREABLE_CONTACT_COUNT = HEAD_SIZES[SHARE] - SHARE_CONTACT
