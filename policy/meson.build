policy_library = static_library(
  'policy',
  files(
    'authority.c',
    'decide.c',
    'explain.c',
    'file-destinations.c',
    'file-principals.c',
    'facts.c',
    'file.c',
    'model.c',
    'privilege.c',
    'volume-path.c',
  ),
  dependencies: util,
)

policy = declare_dependency(link_with: policy_library, dependencies: util)
