"""The virtual cleaning tab."""
