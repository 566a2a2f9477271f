"""The free floor of a photo: finding it, seeing it from above, and keeping a motion on it."""
