"""What has happened in a study: typed events, and `ledger.Ledger`, the state that they add up to."""
