"""One ask, from the ledger to its events. `chooser.Chooser` is the way in."""
