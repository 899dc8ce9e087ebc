util_base = declare_dependency(
  include_directories: include_directories('../include'),
  dependencies: [glib, jansson, threads],
)

util_library = static_library(
  'util',
  files(
    'clock.c',
    'crash-point.c',
    'error.c',
    'log.c',
    'process.c',
    'text.c',
    'timestamp.c',
  ),
  dependencies: [util_base, curl, libcrypto, yaml],
)

util = declare_dependency(link_with: util_library, dependencies: util_base)
