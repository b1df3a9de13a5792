"""What a bandit says when it is read. `snapshot.Snapshot` is the way in."""
