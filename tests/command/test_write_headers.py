"""How rec-write finds a table's header, and what it makes of quotes and escapes."""

import csv
import io

import pytest
from support.writing import save, write


def texts(rows, key):
    return [row[key][0].decode() for row in rows]


@pytest.mark.parametrize(
    "table",
    [
        "ham\tGo until jurong point, crazy\nspam\tFree entry in 2 a wkly comp\n",
        "How are you?\tWie geht es dir?\nWhere is it?\tWo ist es?\n",
        "Go.\tVa !\nRun!\tCours !\nWho?\tQui ?\n",
        "the cat sat down\tdie Katze setzte sich\nit rains a lot\tes regnet sehr viel\n",
        "体育\t今天的比赛非常精彩好看\n财经\t股市今天又下跌了很多\n",
        "book a flight\ttravel\n"
        + "".join(f"play some {c} music\tc{c}\n" for c in "abcdefgh")
        + "find me a hotel\ttravel\n",
    ],
)
def test_a_first_row_of_sentences_is_no_header(table):
    said = write(save("t.tsv", table), status=1).err
    assert all(word in said for word in ["line 1", "--no-header", "--columns", "--skip-lines 0"])
    rows = write("t.tsv", "--no-header", "--columns", "a,b").examples
    assert texts(rows, "b") == [line.split("\t")[1] for line in table.splitlines()]


def test_questions_may_be_said_to_be_the_header():
    save("t.csv", "Who,What did you like best?\nAnn,the view was great\nBob,all of the food\n")
    write("t.csv", status=1)
    rows = write("t.csv", "--skip-lines", "0").examples
    assert texts(rows, "What did you like best?") == ["the view was great", "all of the food"]


@pytest.mark.parametrize(
    "table",
    [
        "question,answer\nWhat is it?,It is a bird.\nWho are you?,I am a cat.\n",
        "Name,Reason for the visit\nAnn,a pain in the knee\nBob,could not sleep at night\n",
        "Age,What did you like best about it?\n31,the view was great\n40,all of the food\n",
        "Timestamp,What did you like best?\n2026/01/31 10:00,the view was great\n",
        "Would you come again?,Why do you say so?\nYes,the view was great\nNo,it was too cold\n",
        "No.,Name of the school attended\nA,Eton\nB,Rugby\n",
        "Code of the part as printed,What the part is used for\n" + "AB,holds the door open\n" * 16,
        "Field,Kind\nname,text\ncity,text\nage,value\n",
        "Name,City\nAnn,Oslo\nBob,Rome\nCid,Bern\n",
        "name,size\nAnn,\nBob,4\nCid,5\n",
    ],
)
def test_clean_tables_need_no_option(table):
    done = write(save("t.csv", table))
    assert len(done.examples) == table.count("\n") - 1
    assert set(done.examples[-1]) == set(table.split("\n")[0].split(","))


@pytest.mark.parametrize("above", ["", "Printed by,Ann Smith,Page one\n"])
def test_numbers_and_usual_names_show_the_header_below_a_title(above):
    table = "Customer export,March,Confidential\nname,age,score\nAnn,31,0.5\nBob,40,0.25\n"
    done = write(save("t.csv", above + table))
    assert done.examples[1] == {"name": [b"Bob"], "age": [40], "score": [0.25]}
    assert len(done.examples) == 2 and "for a title" in done.err


@pytest.mark.parametrize(
    "rest",
    [
        "name,city,label\nAnn,Oslo,cat\nBob,Rome,dog\n",
        "navn,by,dyr\nAnn,Oslo,katt\nBob,Roma,hund\n",
        "Kunde,Alter,Punkte\nAnn,31,5\nBob,40,7\n",
    ],
)
def test_a_title_as_wide_as_the_header_is_refused(rest):
    save("t.csv", "\nCustomer export,March,Confidential\n" + rest)
    said = write("t.csv", status=1).err
    assert "line 3" in said and "pass --skip-lines 2" in said
    rows = write("t.csv", "--skip-lines", "2").examples
    assert texts(rows, rest.split(",")[0]) == ["Ann", "Bob"]


def test_units_below_the_header_are_not_taken_for_it():
    save("t.csv", "time,speed\ns,m/s\n1,2\n3,4\n")
    assert "units" in write("t.csv", status=1).err
    rows = write("t.csv", "--skip-lines", "1", "--columns", "time,speed").examples
    assert rows == [{"time": [1], "speed": [2]}, {"time": [3], "speed": [4]}]


@pytest.mark.parametrize(
    ("quoting", "zips"),
    [
        (csv.QUOTE_NONNUMERIC, [b"90210", b"10001"]),
        (csv.QUOTE_ALL, [90210, 10001]),
        (csv.QUOTE_MINIMAL, [90210, 10001]),
    ],
)
def test_a_quoted_number_is_text_where_numbers_are_bare(quoting, zips):
    text = io.StringIO()
    rows = [["city", "zip", "n"]] + [["Hills, CA", "90210", 1], ["York", "10001", 2]] * 20
    csv.writer(text, quoting=quoting).writerows(rows)
    got = write(save("t.csv", text.getvalue())).examples
    assert [row["zip"][0] for row in got] == zips * 20
    assert [row["n"][0] for row in got] == [1, 2] * 20
    assert write("t.csv", "--type", "zip=int64").examples[0]["zip"] == [90210]


def test_quotes_mean_nothing_beside_bare_text():
    assert write(save("t.csv", 'a,b,c\nx,"7",1\ny,"8",2\n')).examples[0]["b"] == [7]


def test_backslash_escapes():
    values = ['"hi"', 'a "b", c', "ends in \\, twice \\", 'two\n"lines"', "C:\\dir"] * 10
    cells = [
        '"' + v.replace("\\", "\\\\").replace('"', '\\"') + '"' if set(v) & set('",\n') else v
        for v in values
    ]
    save("t.csv", "id,text\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells)))
    for options in [[], ["--no-quotes"]]:
        said = write("t.csv", *options, status=1).err
        assert "line 2" in said and "--escape '\\'" in said
    assert texts(write("t.csv", "--escape", "\\").examples, "text") == values


def test_backslashes_may_be_said_to_be_text():
    save("t.tsv", 'id\ttext\n1\t"\\"hi\\""\n')
    assert write("t.tsv", "--no-quotes", "--escape", "none").examples[0]["text"] == [b'"\\"hi\\""']
    write("t.tsv", "--no-quotes", "--escape", "\\", status=2)


def test_an_escape_outside_quotes_is_refused():
    save("t.csv", "id,text\n" + "1,plain\n" * 9 + '2,say \\"hi\\"\n')
    assert "line 11" in write("t.csv", "--escape", "\\", status=1).err


def test_the_hint_counts_the_lines_of_a_title():
    save("t.csv", "Exported today\nBy Ann\na,b\nx,y\nz,w\nu,v\n")
    assert "--skip-lines 2;" in write("t.csv", status=1).err
