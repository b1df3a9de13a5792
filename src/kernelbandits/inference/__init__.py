"""From a history to choices and answers. Everything here is a cache, and can be rebuilt from the events."""
