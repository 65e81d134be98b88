"""From a sensor's raw counts to reflectance."""
