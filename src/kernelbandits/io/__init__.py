"""Users' files: `tables` reads and writes them, `sheets` gives their rows a meaning, and `config` reads settings."""
