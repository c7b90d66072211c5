"""The limit on memory."""

import sys

import pytest

from fastfp.common import resources

from ..support import run_python


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/jobs/7", {"jobs/memory.max": 2**28, "jobs/7/memory.max": "max"}),
        ("0::/unseen/from/a/container", {"memory.max": 2**28}),
        ("5:cpu:/\n4:memory:/jobs/7", {"memory/jobs/memory.limit_in_bytes": 2**28}),
    ],
)
def test_control_groups_and_their_parents(tmp_path, monkeypatch, own, files):
    for name, content in {"own": own, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    assert resources.has_room_for_gram(3000)
    assert not resources.has_room_for_gram(4000)


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on the address space")
def test_a_system_that_only_refuses_the_allocation():
    code = """
        import os, resource
        from fastfp.common import resources
        resource.setrlimit(resource.RLIMIT_AS, (8 << 30,) * 2)
        del os.sysconf
        print(resources.has_room_for_gram(3000), resources.has_room_for_gram(20_000))
    """
    assert run_python(code) == "True False"
