"""launch logs --tail."""
import os

from conftest import eventually


def test_it_prints_the_last_lines(launch):
    launch("1", "seq", "30000")
    assert launch("logs", "--tail", "2").stdout == "29999\n30000\n"
    assert launch("logs", "--tail", "0").stdout == ""
    assert launch("logs", "--tail", "40000").stdout == launch("logs").stdout


def test_a_last_line_without_an_end_counts(launch):
    launch("1", "printf", r"a\nb\nc")
    assert launch("logs", "--tail", "2").stdout == "b\nc"


def test_it_reads_no_more_of_a_huge_log(launch):
    launch("1", "true")
    log = launch.directory() / "out.txt"
    os.truncate(log, 100 << 30)
    with log.open("a") as file:
        file.write("\nlast but one\nlast\n")
    # The shell's count of bytes read includes that of the children that it has waited for.
    lines = launch.run("sh", "-c", "launch logs --tail 2; grep rchar /proc/$$/io").stdout.splitlines()
    assert lines[:2] == ["last but one", "last"]
    assert int(lines[2].split()[1]) < 1 << 20
    assert "so long" in launch("logs", "--tail", "3").stderr


def test_it_works_for_each_task(launch):
    launch("1", "--array", "2-3", "seq", "%%VALUE%%")
    assert launch("logs", "--tail", "1").stdout == "==> task 2 <==\n2\n==> task 3 <==\n3\n"
    launch("1", "--grid", "n=500000,7", "seq", "%%n%%")
    assert launch("logs", "--task", "1", "--tail", "2").stdout == "499999\n500000\n"


def test_it_goes_on_following(launch):
    launch.start("launch", "1", "sh", "-c", "seq 5; touch up; until [ -e go ]; do sleep 0.1; done; echo end")
    eventually(lambda: (launch.cwd / "up").exists() and launch("logs").stdout.endswith("5\n"))
    follower = launch.start("launch", "logs", "--follow", "--tail", "1")
    assert follower.stdout.readline() == "5\n"
    launch.write("go", "")
    assert follower.stdout.read() == "end\n"
