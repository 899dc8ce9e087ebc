journal_library = static_library(
  'journal',
  files(
    'database.c',
    'event.c',
    'events.c',
    'intents.c',
    'journal.c',
    'recovered.c',
    'reserve.c',
    'schema.c',
  ),
  dependencies: [util, sqlite],
)

journal = declare_dependency(link_with: journal_library, dependencies: util)
