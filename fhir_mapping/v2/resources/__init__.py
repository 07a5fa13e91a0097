"""What each segment means: its rule tables, how its resource is keyed, and how it updates a stored one."""
