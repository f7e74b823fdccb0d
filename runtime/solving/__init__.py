"""The exact best return under a hierarchy, where the environment has a finite model."""
