"""What the command line and the core tell each other while the process stops."""

import threading

MAX_ERASURE_SECONDS = 60
"""How long a stop waits for unfinished erasures, in addition to the time that it allows for everything else."""

stop_requested = threading.Event()
"""Set at SIGTERM. Any other cancellation, such as Ctrl-C, leaves unfinished erasures to the next start."""
waited_for_erasures = threading.Event()
