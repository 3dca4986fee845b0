"""Evaluation of policies and runs: matches, ratings, confidence intervals and diagnosis."""
