"""From a wrong claim to the smallest edit of its text that makes it right.

`samples` and `calculator` work out many edited formulas at once, `draft` takes a formula apart,
`edits` and `library` say what to try, `search` tries it, and `diagnose` puts the result in words.
"""
