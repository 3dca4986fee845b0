"""Policies that run in numpy, and their assignment to the teams of a batch."""
