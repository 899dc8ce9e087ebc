program = executable(
  'test-journal',
  'test-journal.c',
  include_directories: '../../../journal',
  dependencies: [unit, journal, sqlite],
)
test('journal', program, suite: 'journal')
