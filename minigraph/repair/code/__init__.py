"""The catalogue's edits as they are made in the text of code. `codecheck` runs them.

`python` and `matlab` read code into `statements`. `slips` edits an expression, `updates` a whole
statement, and `multiples` puts in a constant. `report` puts a repair in words.
"""
