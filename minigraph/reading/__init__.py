"""Formulas in: text is cut into `statements`, each is given a tree by `parse`, and a notation's
meaning turns trees into graphs. `derivation` runs a whole file. Nothing is passed to `eval`."""
