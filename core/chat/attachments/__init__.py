"""Read the files attached to a message. They are used for its answer only, unless the person asks to keep them."""
