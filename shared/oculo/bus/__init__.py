"""The message bus: its wire format, the link to the broker, and the loop of a service."""
