s3_library = static_library(
  'fs-s3',
  files(
    'client.c',
    'connection.c',
    'credentials.c',
    'document.c',
    'objects.c',
    'refusal.c',
    'signature.c',
    'write.c',
  ),
  dependencies: [util, curl, libcrypto],
)

s3 = declare_dependency(link_with: s3_library, include_directories: '..', dependencies: util)
