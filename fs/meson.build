subdir('s3')

fs_library = static_library(
  'fs',
  files(
    'attributes.c',
    'by-path/multipart.c',
    'by-path/sessions.c',
    'by-path/target.c',
    'by-path/upload.c',
    'by-path/walk.c',
    'change.c',
    'close.c',
    'entries.c',
    'folders.c',
    'handle.c',
    'lease.c',
    'lookup.c',
    'moves.c',
    'name.c',
    'node.c',
    'open.c',
    'recovery.c',
    'rename.c',
    'stage.c',
    'staging.c',
    'storage/directory.c',
    'storage/metadata.c',
    'strict.c',
    'symlink.c',
    'sync.c',
    'temporary.c',
    'view.c',
    'volume.c',
    'volumes.c',
    'write.c',
    'writers.c',
  ),
  dependencies: [util, policy, journal, s3],
)

fs_core = declare_dependency(link_with: fs_library, dependencies: [util, policy, journal, s3])

fuse_library = static_library(
  'fs-fuse',
  files(
    'fuse/attributes.c',
    'fuse/catalog.c',
    'fuse/files.c',
    'fuse/handouts.c',
    'fuse/linger.c',
    'fuse/loop.c',
    'fuse/mount.c',
    'fuse/mountpoint.c',
    'fuse/names.c',
    'fuse/overwrite.c',
    'fuse/passthrough.c',
    'fuse/readdir.c',
    'fuse/request.c',
    'fuse/trial.c',
  ),
  c_args: '-DFUSE_USE_VERSION=314',
  dependencies: [fs_core, fuse],
)

fs = declare_dependency(link_with: fuse_library, dependencies: fs_core)
