"""All that touches Graphiti and its databases."""

import logging
import os

# Read by Graphiti when it is imported: it reports its use to its makers, and it loads the first `.env`
# that it finds above its own folder into the environment.
os.environ["GRAPHITI_TELEMETRY_ENABLED"] = "false"
os.environ["PYTHON_DOTENV_DISABLED"] = "1"

# Both log queries with their parameters, and so people's text.
for _name in ("graphiti_core", "neo4j"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False
