"""Predator-prey on a grid, by the rules of ma-gym: a capture takes two predators."""
