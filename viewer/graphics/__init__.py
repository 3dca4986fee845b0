"""Drawing primitives: colors, text, the UI painter, the world canvas and the scene."""
