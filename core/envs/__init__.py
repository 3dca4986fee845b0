"""The interface of a batched env, and the base classes that games build on."""
