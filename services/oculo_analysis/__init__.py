"""How learnable a sequence of fixations is."""
