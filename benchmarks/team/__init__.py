"""Channel memory, on a month of a team's chat."""
