"""What `oculo doctor` checks."""
