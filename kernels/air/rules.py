"""Constants that apply to every unit type. `core/air/data` has the values of each type.

Distances are in meters, damage in hit points, and durations in steps unless stated otherwise.
"""

import math

STEP_DURATION = 0.1  # seconds
TICKS_PER_STEP = 2  # physics substeps
TICK_DURATION = STEP_DURATION / TICKS_PER_STEP

TEAM_COUNT = 2
RED, BLUE = range(TEAM_COUNT)
NO_WINNER = -1
MAX_AIRCRAFT_COUNT = 32  # per team
MAX_GROUND_UNIT_COUNT = 16  # per team
MAX_FORMATION_COUNT = 10
NO_UNIT = 63  # an index beyond every table of units, which therefore reads as zeros
NO_TYPE = -1  # the type index of an empty slot

# The map is a square centered on the origin.
MAP_HALF_SIZE = 1600.0
TURN_BACK_DISTANCE = 1350.0  # beyond this coordinate, an outbound aircraft is turned back
TURN_BACK_RATE_FRACTION = 0.6  # of the type's turn rate: the minimum, whatever the strain
GRID_SIZE = 32  # cells per axis; a row of the visibility table is one 32-bit word
CELL_COUNT = GRID_SIZE * GRID_SIZE
CELL_SIZE = 2 * MAP_HALF_SIZE / GRID_SIZE
SENSOR_HEIGHT = 0.15  # above the ground, where the highest peak is 1

AFTERBURNER_THRUST_SCALE = 2.6
AFTERBURNER_DURATION = 30
AFTERBURNER_COOLDOWN = 40
AIRBRAKE_DRAG_SCALE = 2.4
AIRBRAKE_DURATION = 25
AIRBRAKE_COOLDOWN = 30
USAGE_RECOVERY_RATE = 0.5  # steps of afterburner or airbrake use regained per idle step
# Without strain, equal aircraft chase each other around one circle until the time limit.
STRAIN_TIME_CONSTANT = 40  # strain approaches 1 in a turn and 0 in straight flight
STRAIN_TURN_PENALTY = 0.62  # fraction of the turn rate lost at strain 1
DAMAGE_TURN_PENALTY = 0.3  # fraction of the turn rate lost at zero health
REARM_RADIUS = 150.0

BULLET_SPEED = 1000.0
GUN_GIMBAL_COSINE = math.cos(math.radians(20))
TAIL_GUN_GIMBAL_COSINE = math.cos(math.radians(24))  # the three rear sectors overlap
GUN_HEAD_ON_DAMAGE_FRACTION = 0.2  # of the damage from directly behind
GUN_FALLOFF_FRACTION = 0.5  # of the damage, lost at maximum range
GUN_MASK_RANGE_SCALE = 1.3  # firing is legal up to this multiple of the gun's range

RAIL_COUNT = 2  # missiles that one unit can have in flight
MISSILE_SPEED = 460.0
MISSILE_MIN_TURN_RATE = math.radians(4)  # rad/s with no fuel left
# Added per step of fuel left, so that a missile from short range is hard to evade.
MISSILE_TURN_RATE_PER_FUEL = math.radians(1.5)
MISSILE_FUSE_RADIUS = 14.0
LAUNCH_CONE_COSINE = math.cos(math.radians(40))
SEEKER_CONE_COSINE = math.cos(math.radians(70))

DECOY_DURATION = 5
DECOY_COOLDOWN = 15
DECOY_RANGE = 250.0  # a missile within it follows the decoy, unless the afterburner is on

BOMB_RELEASE_RANGE = 120.0  # a target within it counts as under the aircraft
BOMB_FALL_DURATION = 5
BOMB_COOLDOWN = 8
BOMB_BLAST_RADIUS = 180.0
BOMB_DAMAGE = 130.0

MAX_AIRCRAFT_CONTACTS = 8
MAX_GROUND_CONTACTS = 4
TRACK_LIFETIME = 60  # until an undetected aircraft is forgotten
LOCK_GRACE_PERIOD = 15  # for which a lock on an aircraft persists without a detection
BEAM_COSINE = math.cos(math.radians(30))  # the sensor has its full range within this angle
BEAM_EDGE_COSINE = math.cos(math.radians(60))  # and only its off-beam range beyond this one
COVER_SIGNATURE_SCALE = 0.55
HIGH_GROUND_RANGE_BONUS = 1.0  # fraction added to a ground sensor's range on the highest peak

GOAL_COUNT = 3
DESTROY, STRIKE, FIND = range(GOAL_COUNT)

AIRCRAFT_KILL_BONUS = 1.0  # added to the value of a destroyed aircraft
LOCK_HOLD_REWARD = 0.004  # per step, relative to 1 for a new lock
DRAW_REWARD = -0.75  # relative to 1 for a win and -1 for a loss
