name: Set up Landfall
description: Builds Landfall or takes it from the cache, puts it on the PATH, and lets `landfall exec` work.

inputs:
  cache:
    description: Whether to keep the build between runs.
    default: "true"

outputs:
  prefix:
    description: The folder that Landfall is installed in.
    value: ${{ steps.prepare.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: prepare
      name: Install packages, and allow user namespaces
      shell: bash
      run: '"$GITHUB_ACTION_PATH/prepare"'

    - if: inputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ steps.prepare.outputs.prefix }}
        key: ${{ steps.prepare.outputs.key }}

    - name: Build unless it was cached, and check the runner
      shell: bash
      run: '"$GITHUB_ACTION_PATH/build" "$PREFIX"'
      env:
        PREFIX: ${{ steps.prepare.outputs.prefix }}
