"""Mend code by editing its text and running it, so loops and classes are alike.

`python` and `matlab` each give the code as statements, and run it with an edit of `repair/code`.
`target` knows what the gradients should be, and `search` finds an edit that fits. `mend` confirms
it, at other `variations` too.
"""
