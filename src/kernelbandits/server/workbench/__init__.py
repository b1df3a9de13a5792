"""A server of all the studies in a folder or a database."""
