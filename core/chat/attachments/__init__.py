"""Reading the files that come with a message. They serve its answer, and are neither stored nor learned."""
