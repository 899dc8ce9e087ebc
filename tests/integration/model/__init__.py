"""A reference model of one volume, and random operations to try on it and on the real one."""
