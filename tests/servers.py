"""Fixtures that start real warehouses on loopback."""
