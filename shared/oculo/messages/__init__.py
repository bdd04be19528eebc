"""Every message on the bus, one module for each service. docs/protocol.md describes them."""
