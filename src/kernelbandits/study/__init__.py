"""What has happened in a study: its settings, its trials, and the events that change them."""
