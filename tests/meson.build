cmocka = dependency('cmocka', required: false, disabler: true, include_type: 'system')

subdir('fuzz')
subdir('unit')
