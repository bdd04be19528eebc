"""Routes commands, fans out events, knows who is alive, and serves everyone's metrics."""
