"""Positions, costs and the performance of a portfolio."""
