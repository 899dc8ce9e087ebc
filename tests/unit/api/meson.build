program = executable(
  'test-http-server',
  'test-http-server.c',
  include_directories: '../../../api',
  dependencies: [unit, api],
)
test('http-server', program, suite: 'api')
