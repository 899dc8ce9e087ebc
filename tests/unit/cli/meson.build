test('paths', executable('test-paths', 'test-paths.c', dependencies: [unit, cli]), suite: 'cli')
