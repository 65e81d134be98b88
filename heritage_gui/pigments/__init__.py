"""Candidate pigments for each pixel."""
