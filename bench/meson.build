executable('loops', 'loops.c')
