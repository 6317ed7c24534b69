"""--table. The forms of a sheet are in tests/unit/sheet_test.cpp."""
import csv
import io

from conftest import AWKWARD, reports

SHEET = "\ufeffSamples of May;\r\nsample;Input file\r\nliver;a b.fq\r\n;\r\nlung;c.fq\r\n"


def test_each_row_is_a_task_and_each_column_a_token(launch):
    launch.write("s.csv", SHEET)
    result = launch("1", "--table", "s.csv", "--grid", "k=1,2", "echo", "%%Input file%%", "%%sample%%.%%k%%.bam")
    assert result.stdout == "a b.fq liver.1.bam\na b.fq liver.2.bam\nc.fq lung.1.bam\nc.fq lung.2.bam\n"
    rows = list(csv.DictReader(io.StringIO(launch("status", "--csv").stdout)))
    assert [(row["sample"], row["Input file"], row["k"]) for row in rows][-1] == ("lung", "c.fq", "2")


def test_values_stay_text(launch):
    with (launch.cwd / "s.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("n", "text"), *enumerate(AWKWARD)])
    result = launch("1", "--table", "s.csv", "--env", "TEXT=%%text%%", "sh", "-c", "./report.py %%n%% %%text%%")
    assert [task["args"][1] for task in reports(result.stdout)] == AWKWARD
    assert [task["env"]["TEXT"] for task in reports(result.stdout)] == AWKWARD


def test_a_rerun_has_the_runs_own_copy_even_of_a_pipe(launch):
    launch("1", "--table", "-", "sh", "-c", "echo %%sample%%; test -e %%sample%%", input=SHEET, status=1)
    launch.write("liver", "")
    launch("rerun", status=1)
    assert launch("rerun", "--failed", status=1).stdout == "lung\n"


def test_mistakes_are_refused_with_the_file_and_the_line(launch):
    launch.write("s.csv", SHEET)
    launch.refused("1", "--table", "s.csv", "echo", "%%smaple%%", saying=["'s.csv'", "line 2", "did you mean %%sample%%?"])
    launch.refused("1", "--table", "s.csv", saying=["no program"])
    launch.refused("1", "--table", "s.csv", "--tasks", "s.csv", "true", saying=["--tasks", "--table"])
    launch.refused("1", "--table", "s.csv", "sh", "-c", "eval %%Input file%%", saying=["'a b.fq'"])
    launch.write("s.csv", SHEET + "skin\r\n")
    launch.refused("1", "--table", "s.csv", "echo", "%%sample%%", saying=["'s.csv'", "line 6 has 1 value"])
