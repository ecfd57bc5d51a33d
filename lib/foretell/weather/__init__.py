"""Probabilistic weather forecasts from NCEI's daily station data."""
