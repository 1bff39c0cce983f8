"""What the commands leave for people to read.

Each command's output has its own place: `predictions`, `evaluation`, `check`, and `curves` for training. They are built
from `pages` (HTML), `tables` (CSV) and `pictures`, which know nothing of any command.
"""
