"""The named experiments of `kernelbandits reproduce`, each with its tables and its figure."""
