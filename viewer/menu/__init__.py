"""The graphical menu of the air game."""
