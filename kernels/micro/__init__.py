"""Unit battles, by the rules of SMAX."""
