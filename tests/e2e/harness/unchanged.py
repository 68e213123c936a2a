"""A program must do the same with and without a recorder."""

import re


def assert_unchanged(box, *command, env=None):
    """Returns the bare run. Addresses differ from run to run."""

    def seen(result):
        streams = [result.stdout, re.sub(r"(?m)^jitbeacon: .*\n", "", result.stderr)]
        return result.status, [re.sub("0x[0-9a-f]+", "ADDRESS", text) for text in streams]

    bare = box.run(*command, env=env, status=None)
    assert seen(box.record(*command, env=env, status=None)) == seen(bare)
    return bare
