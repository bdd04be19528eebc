"""The Python client, which `oculo.connect()` gives."""
