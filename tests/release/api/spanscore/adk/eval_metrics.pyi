# The public names of release 31cd2d5.

groundedness: object
instruction_adherence: object
loop_count: object
