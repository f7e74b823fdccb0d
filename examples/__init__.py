"""Example specs, and the two grid worlds that Gymnasium lacks."""

from gymnasium import register

register("FeudalMaze-v0", "hierarq.examples.grids:feudal_maze", max_episode_steps=200)
register("FourRooms-v0", "hierarq.examples.grids:four_rooms", max_episode_steps=200)
