"""Channel memory: what members say in the rooms that have opted in. `MemoryService.channels` is the way in."""
