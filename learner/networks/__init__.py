"""The torch networks that are trained, and the action distributions that they parameterize."""
