"""A person's graph as a picture. Pillow is loaded only by the modules that use it."""
