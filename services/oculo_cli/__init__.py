"""The `oculo` command, and experiments that span services."""
