"""The kernel's means of confining a process. Each works without the others, and none can be undone."""
