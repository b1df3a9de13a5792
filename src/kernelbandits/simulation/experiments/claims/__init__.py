"""Simulations that test the guarantees and the claims made for the policies. Each module has one `measure`."""
