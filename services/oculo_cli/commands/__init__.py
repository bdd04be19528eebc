"""One module for each group of commands. Each imports heavy libraries only when a command runs."""
