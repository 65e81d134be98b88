"""The manual, which is installed with the application for Help."""
