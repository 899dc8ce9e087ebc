foreach name : [
  'clock',
  'crash-point',
  'document',
  'error',
  'glob',
  'http-poster',
  'log',
  'path',
  'process',
  'spelling',
  'text',
  'timestamp',
  'tree',
  'value',
]
  program = executable('test-' + name, 'test-@0@.c'.format(name), dependencies: [unit, util])
  test(name, program, suite: 'util')
endforeach
