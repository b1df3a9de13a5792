"""A study as a whole. `bandit.Bandit` is its face, and `docs/architecture.md` follows an ask and a tell through it."""
