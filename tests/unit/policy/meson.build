foreach name : ['authority', 'decide', 'file', 'locations', 'url', 'volume-path']
  program = executable('test-' + name, 'test-@0@.c'.format(name), dependencies: [unit, policy])
  test(name, program, suite: 'policy')
endforeach
