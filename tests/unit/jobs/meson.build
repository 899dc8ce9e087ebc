foreach name : ['job-files', 'scheduler', 'sources', 'task-log', 'trigger']
  program = executable(
    'test-' + name,
    'test-@0@.c'.format(name),
    include_directories: '../../../jobs',
    dependencies: [unit, jobs],
  )
  test(name, program, suite: 'jobs')
endforeach
