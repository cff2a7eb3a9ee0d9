"""One module for each family of commands, each with a `register(app)`."""
