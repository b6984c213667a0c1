"""Selective risk against coverage."""
