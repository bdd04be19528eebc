"""The papers’ experiments, on simulated participants."""
