"""A simulated painting under simulated varnish, to try Heritage on."""
