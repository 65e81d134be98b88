"""The camera characterisation tab."""
