api_library = static_library(
  'api',
  files(
    'access.c',
    'api.c',
    'control-socket.c',
    'http-server.c',
    'request.c',
    'routes-alerts.c',
    'routes-backfills.c',
    'routes-daemon.c',
    'routes-deliveries.c',
    'routes-history.c',
    'routes-jobs.c',
    'routes-runs.c',
    'routes-tasks.c',
    'routes-volumes.c',
  ),
  dependencies: [fs, jobs, microhttpd],
)

api = declare_dependency(link_with: api_library, dependencies: [fs, jobs])
