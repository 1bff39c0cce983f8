"""Simulated eyes, and the devices that scan them."""
