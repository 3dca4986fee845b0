"""The particle games, Spread and Tag, by the rules of mpe2."""
