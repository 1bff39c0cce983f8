"""What the configs call to connect the rest: their inputs, their steps, where a run starts, and its folder."""
