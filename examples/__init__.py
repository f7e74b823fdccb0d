"""Example specs, and the classic worlds that Gymnasium lacks."""

from gymnasium import register

register("Coffee-v0", "hierarq.examples.coffee:Coffee", max_episode_steps=100)
register("FeudalMaze-v0", "hierarq.examples.grids:feudal_maze", max_episode_steps=200)
register("FourRooms-v0", "hierarq.examples.grids:four_rooms", max_episode_steps=200)
register("Pinball-v0", "hierarq.examples.pinball:Pinball", max_episode_steps=3_000)
register("Playroom-v0", "hierarq.examples.playroom:Playroom", max_episode_steps=2_000)
register("RandomRooms-v0", "hierarq.examples.grids:random_rooms", max_episode_steps=1_000)
register("LightBox-v0", "hierarq.examples.light_box:LightBox", max_episode_steps=1_000)
