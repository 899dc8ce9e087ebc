policy_library = static_library(
  'policy',
  files(
    'authority.c',
    'decide.c',
    'explain.c',
    'file-destinations.c',
    'file-principals.c',
    'file-storage.c',
    'facts.c',
    'file.c',
    'model.c',
    'placement.c',
    'privilege.c',
    'stand-ins.c',
    'url.c',
    'volume-path.c',
  ),
  dependencies: util,
)

policy = declare_dependency(link_with: policy_library, dependencies: util)
