"""Training settings: their sections, defaults and validation. This package imports no torch."""
