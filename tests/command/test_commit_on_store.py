"""Commits on MinIO, killed at every request."""

import itertools
import subprocess

import pytest
from support.commits import WRITES, judge, make_inputs, published
from support.tools import command, environment, json_lines, run

pytestmark = pytest.mark.peer


@pytest.fixture(autouse=True)
def _inputs(_work_in_scratch_directory):
    make_inputs()


@pytest.mark.parametrize(
    "name", ["new set", "same count", "single file", "copy", "repair", "resumable"]
)
def test_a_kill_at_every_request(s3, s3_proxy, name):
    write = WRITES[name]
    write.prepare(f"{s3.url}/model", s3.env)
    old = s3.tree("model/")
    run(*write.command(f"{s3.url}/model"), env=s3.env)
    new = s3.tree("model/")
    states = set()
    for at in itertools.count(1):
        out, prefix = f"{s3.url}/{at}", f"{at}/"
        for key, data in old.items():
            s3.put(prefix + key, data)
        status = s3_proxy.run_and_kill(at, *write.command(out), env=s3_proxy.env, after=True)
        state = judge(s3.tree(prefix), old, new)
        states.add(state)
        if name == "resumable":
            run(*write.command(out), env=s3.env)
        elif state == "loud":
            assert "rec-job commit" in run(*write.command(out), env=s3.env, status=3).err
            if old:
                assert "rec-job commit" in run("rec-job", "abort", out, env=s3.env, status=3).err
            run("rec-job", "commit", f"{out}/d@", env=s3.env)
        elif state == "old":
            run("rec-job", "abort", out, env=s3.env)
            assert s3.tree(prefix) == old
            run(*write.command(out), env=s3.env)
        assert published(s3.tree(prefix)) == new
        run("rec-job", "abort", out, env=s3.env)
        assert (s3.tree(prefix), s3.uploads()) == (new, [])
        if status == 0:
            break
    assert states == ({"old", "new"} if name == "single file" else {"old", "loud", "new"})


def test_a_half_published_new_set_can_be_undone(s3, s3_proxy):
    write = WRITES["new set"]
    for at in itertools.count(1):
        assert s3_proxy.run_and_kill(at, *write.command(s3.url), env=s3_proxy.env) != 0
        if s3.keys("d-0"):
            break
        run("rec-job", "abort", s3.url, env=s3.env)
    (listed,) = json_lines(run("rec-job", "list", "--json", s3.url, env=s3.env), "write")
    assert listed["state"] == "committing" and listed["pid"] > 0
    run("rec-job", "abort", f"{s3.url}/d@3", env=s3.env)
    assert (s3.keys(), s3.uploads()) == ([], [])


def test_of_racing_writers_one_wins(s3):
    for attempt in range(5):
        lines = [["-q", "-o", f"{s3.url}/{attempt}/d@{count}", "new"] for count in (2, 3, 4)]
        env = environment(s3.env)
        tools = [subprocess.Popen(command("rec-shard", *line), env=env) for line in lines]
        assert sorted(tool.wait() for tool in tools) == [0, 3, 3]
        run("rec-verify", f"{s3.url}/{attempt}/", env=s3.env)
        assert s3.tree(f"{attempt}/") == published(s3.tree(f"{attempt}/"))
    assert s3.uploads() == []
