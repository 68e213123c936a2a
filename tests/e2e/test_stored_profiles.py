"""Profiles that earlier builds wrote still give what they gave then. See tests/data/README.md."""

import re

import pytest

from harness.stage import REPOSITORY

PROFILES = sorted(REPOSITORY.glob("tests/data/jbp-*/*.jbp"))


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_profile_gives_its_transcript(box, profile):
    box.copy_in(profile)
    expected = profile.with_suffix(".txt").read_text()
    commands = re.findall(r"^\$ jitbeacon (.*)", expected, re.MULTILINE)
    assert commands
    transcript = ""
    for command in commands:
        result = box.jitbeacon(*command.split())
        transcript += f"$ jitbeacon {command}\n{result.stdout}"
        transcript += "".join(f"! {line}\n" for line in result.stderr.splitlines())
    assert transcript == expected


def test_the_version_that_is_written_has_stored_profiles_and_is_documented(box):
    box.record("true")
    version = int.from_bytes((box.dir / "jitbeacon.jbp").read_bytes()[8:12], "little")
    assert f"jbp-{version}" in {profile.parent.name for profile in PROFILES}
    assert f"**version {version}**" in (REPOSITORY / "docs/jbp.md").read_text()
