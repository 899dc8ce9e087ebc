---
defaults: &defaults {retries: 3, wait: 1.5e2, on: true, none: ~}
list: &list [a, "b\n\u00e9", 'c', !!str 007]
job:
  <<: [*defaults, {extra: *list}]
  &key retries: -4
...
