"""From spectra to XYZ, L*a*b*, sRGB and colour differences."""
