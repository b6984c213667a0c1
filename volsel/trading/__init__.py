"""Strategies, the markets that they trade, and what their selection of days was worth."""
