"""From files to tracks, and from tracks to arrays."""
