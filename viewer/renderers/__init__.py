"""One renderer for each game, and the registry that selects it."""
