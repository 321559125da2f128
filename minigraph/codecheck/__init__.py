"""Verdicts on gradients that are code, run as it stands. Start at `check` or `layers`.

- `program` calls the code, by way of `arguments`, `model`, `passes`, `pairing`, `jacobians`,
  `tensors`, `frameworks` and `octave`. `process`, `state` and `random_state` put all back.
- `examination` gives the verdicts. `precision`, `differences` and `numbers` measure the slopes, at
  points that `aiming` adds to. `stale`, `solvers` and `causes` look for other causes of a gap.
- `reruns` examines the code again with other `options`, and without its `caches`.
- `mending` finds a mistake by running edits.

`reference` compares the loss with another, and `marking` checks files.
"""
