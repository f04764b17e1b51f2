"""Read the files attached to a message. They are used for its answer only, and are never stored or learned."""
