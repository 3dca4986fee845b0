"""Deep Monte-Carlo for Dou Dizhu: Q(state, move) is regressed on the returns of self-play."""
