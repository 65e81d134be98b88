"""The tab for change over time."""
