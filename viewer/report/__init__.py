"""The HTML report on training runs, and its charts."""
