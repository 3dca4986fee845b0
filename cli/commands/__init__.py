"""One module per command. A command function's parameters are its flags; its docstring, --help."""
