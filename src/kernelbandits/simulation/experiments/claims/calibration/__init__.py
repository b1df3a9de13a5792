"""`kernelbandits reproduce calibration`: how often the default's answers are true, in worlds whose truth is known."""
