"""`kernelbandits serve`: a stored study over HTTP. Nothing here is public but its routes."""
