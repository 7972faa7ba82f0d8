"""Convolutions, against a float64 reference."""
