foreach name : ['alerts', 'bundle', 'calendar', 'cron', 'delta-log', 'graph', 'job-files', 'manifest', 'references', 'scheduler', 'slicing', 'sources', 'task-log', 'trigger']
  program = executable(
    'test-' + name,
    'test-@0@.c'.format(name),
    c_args: '-DSOURCE_FOLDER="@0@"'.format(meson.current_source_dir()),
    include_directories: '../../../jobs',
    dependencies: [unit, jobs],
  )
  test(name, program, suite: 'jobs')
endforeach
