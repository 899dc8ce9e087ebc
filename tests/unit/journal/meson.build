program = executable('test-journal', 'test-journal.c', dependencies: [unit, journal, sqlite])
test('journal', program, suite: 'journal')
