"""SBX, which has Stable-Baselines3's interface on JAX."""

from functools import partial

import sbx

from contenders import sb3

trained = partial(sb3.trained, library=sbx)
