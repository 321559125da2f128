"""Pictures of backprop: `boxes` picks the steps, `figure` words them, `layout` places them."""
