program = executable(
  'test-volume-ops',
  'test-volume-ops.c',
  include_directories: '../../../fs',
  dependencies: [unit, fs_core],
)
test('volume-ops', program, suite: 'fs')

program = executable('test-discovery', 'test-discovery.c', dependencies: [unit, fs_core])
test('discovery', program, suite: 'fs')

program = executable(
  'test-linger',
  'test-linger.c',
  include_directories: '../../../fs',
  dependencies: [unit, fs],
)
test('linger', program, suite: 'fs')
