policy_library = static_library('policy', files('volume-path.c'), dependencies: util)

policy = declare_dependency(link_with: policy_library, dependencies: util)
