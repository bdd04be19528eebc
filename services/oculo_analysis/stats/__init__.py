"""The statistical tests, and the tables made of them."""
