"""Predicting bare paint from varnished paint."""
