"""The knowledge graph. This is the only package that uses Graphiti and the graph databases' drivers."""

import logging
import os

# Graphiti reads these on import. Without them it sends usage telemetry, and loads the first `.env` that it finds
# above its own folder into the environment.
os.environ["GRAPHITI_TELEMETRY_ENABLED"] = "false"
os.environ["PYTHON_DOTENV_DISABLED"] = "1"

# These libraries log queries with their parameters, which contain people's text.
for _name in ("graphiti_core", "neo4j"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False
