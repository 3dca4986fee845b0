"""League training: the pool of opponents, the results against them, and matchmaking."""
