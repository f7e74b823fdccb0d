"""Run folders: writing and opening them, and starting a node from one."""
