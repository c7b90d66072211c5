"""What a table's columns mean, whether it is a file or is in memory: evidence, or a refusal.

docs/files.md states the rules. Messages name the arguments of `Blend.fit`, as in ``members=``,
and the command spells them as flags.
"""
