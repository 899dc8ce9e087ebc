journal_library = static_library(
  'journal',
  files(
    'alerts.c',
    'arrivals.c',
    'audit-read.c',
    'audit.c',
    'backfills.c',
    'control-table.c',
    'database.c',
    'deliveries.c',
    'event-search.c',
    'event.c',
    'events.c',
    'intents.c',
    'jobs.c',
    'journal.c',
    'objectives.c',
    'recovered.c',
    'reserve.c',
    'runs.c',
    'schema.c',
    'task-results.c',
  ),
  dependencies: [util, sqlite],
)

journal = declare_dependency(link_with: journal_library, dependencies: util)
