"""Pictures of backprop.

`boxes` picks the steps and `figure` words them. `numbers` and `claims` add to a figure.
`layout`, `cards` and `diagram` turn it into SVG, and `page` into HTML. `units` is the layer view.
"""
