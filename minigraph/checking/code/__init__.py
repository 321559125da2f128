"""Verdicts on gradients that are code, run as it stands.

`arguments` and `program` call the code. `differences` and `numbers` always reach a verdict, and
`patterns` says what numbers show of a mistake. Where `tracer` can follow the code, `proving` adds a
proof, and `transcript` and `locating` find a mistake's line and mend it.
"""
