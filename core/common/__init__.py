"""Errors, validation, files and processes: utilities that know nothing about games."""
