script: |
  one
  two
items:
- a: 1 # note
- >-
  folded
