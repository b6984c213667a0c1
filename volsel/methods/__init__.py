"""Forecasting methods behind one protocol, and their thresholds."""
