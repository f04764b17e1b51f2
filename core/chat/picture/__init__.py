"""A person's graph as a picture and as topics. Pillow and networkx are loaded only by the modules that use them."""
