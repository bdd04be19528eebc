"""One module for each group of commands. Each has a Typer `app`, and imports heavy libraries only when run."""
