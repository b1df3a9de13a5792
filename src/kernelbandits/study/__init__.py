"""A study as a whole: its settings, the checking of users' requests, and the ledger kept in step with storage."""
