"""Stimuli in tables, as people save them."""

import random

import pytest

from slm.data.corpus import Corpus
from slm.io.errors import InputError
from slm.tasks.surprisal.stimuli import Layout, read_stimuli


@pytest.fixture
def read(tmp_path):
    def read(text, name="items.csv", **layout):
        (tmp_path / name).write_text(text, "utf-8")
        _, stimuli = read_stimuli(Corpus((str(tmp_path / name),)), Layout(**layout))
        return list(stimuli)

    return read


def texts(stimuli):
    return [" ".join(stimulus.chunks) for stimulus in stimuli]


@pytest.mark.parametrize("name", ["items.csv", "items.txt"])
@pytest.mark.parametrize(
    "text",
    [
        'item,sentence\n1,"Well, ""no"" then."\n2,Dogs bark.\n',
        '\ufeffItem ; SENTENCE \r\n1;"Well, ""no"" then."\r\n;\r\n2; Dogs\xa0bark. ',
        'sep=;\nitem;sentence;;\n1;Well, "no" then.;;\nitem;sentence;;\n2;Dogs bark.;;\n',
        'Sentence,\n\nitem, sentence\n1, "Well, ""no""\nthen." \n2, Dogs bark.\n',
        'item\tsentence\n1\tWell, "no" then.\n2\tDogs bark.\n',
        'item\tsentence\n1\t"Well, ""no"" then."\n2\tDogs bark.\n',
        '"item"\t"sentence"\n"7"\t1\t"Well, \\"no\\" then."\n"8"\t2\t"Dogs bark."\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, text, name):
    stimuli = read(text, name)
    assert texts(stimuli) == ['Well, "no" then.', "Dogs bark."]
    rows = [stimulus.tokens[0].rows[0] for stimulus in stimuli]
    assert [row.get("item") or row["Item"] for row in rows] == ["1", "2"]


def test_one_column_keeps_its_commas_and_prose_is_no_table(read):
    assert texts(read('sentence\nWell, no.\n"Yes, sir."\n')) == ["Well, no.", "Yes, sir."]
    for prose in (
        ["A letter, word, or line.", "It rained.", "We left."],
        ["A letter, word, or line.", "Well, yes, sir.", "One, two, three, go."],
    ):
        assert texts(read("\n".join(prose), "prose.txt")) == prose


def test_regions_make_one_sentence_and_may_be_empty(read):
    (stimulus,) = read("c,verb,np,gap\nx,barks.,The dog,\n", regions=("NP", "gap", "verb"))
    assert [(token.typed, token.rows) for token in stimulus.tokens] == [
        ("The", [{"region": "np", "c": "x"}]),
        ("dog", [{"region": "np", "c": "x"}]),
        ("barks.", [{"region": "verb", "c": "x"}]),
    ]


def test_shuffled_words_are_put_in_order_with_their_quotes(read):
    stories = {2: '"Come in, Mr. Fox," she said. He came in and sat down.', 10: '"Go now" | x'}
    rows = [
        f"{word}\t{zone}\t{item}"
        for item, story in stories.items()
        for zone, word in enumerate(story.split(), 1)
    ]
    for seed in range(20):
        random.Random(seed).shuffle(rows)
        found = read("\n".join(["word\tzone\titem", *rows]), "stories.tok", word_per_row=True)
        assert texts(found) == [
            '"Come in, Mr. Fox," she said.',
            "He came in and sat down.",
            stories[10],
        ]


def test_a_word_that_several_people_read_is_scored_once(read):
    (stimulus,) = read("who,item,zone,word\na,1,1,Go\na,1,2,on\nb,1,1,Go\nb,1,2,on\n")
    assert stimulus.chunks == ["Go", "on"]
    assert [row["who"] for row in stimulus.tokens[1].rows] == ["a", "b"]


def test_texts_are_told_apart_by_usual_or_given_names(read):
    rows = "1,a,2,on\n1,b,2,in\n1,a,1,Go\n1,b,1,Come\n"
    assert texts(read(f"item,condition,position,word\n{rows}")) == ["Go on", "Come in"]
    layout = {"column": "w", "group_by": ("i", "c"), "order_by": "p", "word_per_row": True}
    assert texts(read(f"i,c,p,w\n{rows}", **layout)) == ["Go on", "Come in"]
    assert texts(read("sentence,word\n1,Go\n1,on\n2,Stop\n")) == ["Go on", "Stop"]


def test_a_missing_word_is_pointed_out(read, caplog):
    read("item,zone,word\n4,1,Go\n4,3,now\n")
    assert "before item 4, zone 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("id,satz\n1,Ja\n", {}, "id, satz.*--column"),
        ("Nr;Satz\n1;Well, yes, it sank\n2;it ate\n", {}, r"be: Nr, Satz\)"),
        ("Nr;Satz\n1;a,b,c\n2;d,e,f\n", {}, r"be: Nr, Satz\)"),
        ("Run of May, 2020\nNr|Typ|Satz\n1|a|Ja, so; gut\n", {}, r"be: Nr, Typ, Satz\)"),
        ("Satz\nWell, yes\nNo, sir\n", {}, r"be: Satz\)"),
        ("", {}, "empty"),
        ("word,zone\n,1\n", {}, "no words"),
        ("a,b\nx,y\n", {"regions": ("a", "c")}, "no column 'c'.*a, b"),
        ("id,sentence\n1,Yes\n2,Well, no\n", {}, ":3: the row has 3 cells"),
        ('id,sentence\n1,"Well, no\n2,Yes\n', {}, ":2: the quotes"),
        ("item,zone,word\n7,1,a\n7,1,b\n", {}, ":3: item 7, zone 1 is 'b'.*line 2.*--group-by"),
        ("item,zone,word\n7,one,a\n", {}, ":2: .*'one'.*--order-by"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(read, text, layout, message):
    with pytest.raises(InputError, match=message):
        read(text, **layout)


def test_natural_stories_has_about_as_many_sentences_as_trees(data_dir):
    def stories(name):
        source = Corpus((str(data_dir / "naturalstories" / name),))
        return texts(read_stimuli(source, Layout(word_per_row=True))[1])

    sentences = stories("all_stories.tok")
    assert len(" ".join(sentences).split()) == 10_256
    assert len(sentences) == pytest.approx(485, abs=6)
    assert stories("processed_wordinfo.tsv") == sentences


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("word", "{word}"),
        (",word,item", "{n},{word},1"),
        ('"","word"', '"{n}","{word}"'),
        ('"word"\t"item"', '"{n}"\t"{word}"\t1'),
    ],
)
def test_a_word_that_names_a_column_is_not_taken_for_the_header(read, header, row):
    sentence = "The last word of the text was hers."
    rows = [row.format(n=n, word=word) for n, word in enumerate(sentence.split())]
    assert texts(read("\n".join([header, *rows]))) == [sentence]


def test_a_sentence_that_lists_a_columns_name_is_not_taken_for_the_header(read):
    sentences = ["Dogs bark.", "Write a letter, word, or line.", "It rained."]
    assert texts(read("\n".join(["sentence", *sentences, "sentence"]))) == sentences


def test_columns_with_one_name_all_keep_their_cells(read):
    (stimulus,) = read("sentence,x,x,x_2\na b,p,q,r")
    assert stimulus.tokens[0].rows == [{"x": "p", "x_3": "q", "x_2": "r"}]


def test_a_region_that_r_wrote_as_missing_is_empty(read, caplog):
    assert texts(read("a,b,c\nDogs,NA,bark.", regions=("a", "b", "c"))) == ["Dogs bark."]
    assert "1 region(s) hold NA" in caplog.text


def test_words_scored_as_sentences_get_a_warning(read, caplog):
    assert texts(read("item,word\n1,Dogs\n1,bark.", column="word")) == ["Dogs", "bark."]
    assert "--word-per-row" in caplog.text


@pytest.mark.parametrize("column", ["condition", "Subject"])
def test_texts_that_may_have_run_together_get_a_warning(read, caplog, column):
    table = f"item,{column},word\n1,a,dogs\n1,a,bark\n1,b,dogs\n1,b,barks"
    assert len(read(table, word_per_row=True, group_by=("item", column))) == 2
    assert len(read(table.replace("bark\n", "bark.\n"))) == 2
    assert "WARNING" not in caplog.text
    read(table)
    assert f"items.csv:4: {column} changes" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "item;word\n1;Dogs\n;bark\n2;Cats\n;purr\n",
        "item;cond;zone;word\n1;a;1;Dogs\n;;2;bark\n;b;1;Cats\n;;2;purr\n",
    ],
)
def test_a_merged_cell_holds_for_the_rows_below_it(read, text):
    stimuli = read(text, word_per_row=True)
    assert texts(stimuli) == ["Dogs bark", "Cats purr"]
    assert stimuli[0].tokens[1].rows[0]["item"] == "1"


def test_rows_without_an_item_stay_apart_where_no_cell_was_merged(read, caplog):
    stimuli = read("item;word\n1;Dogs\n1;bark\n;Cats\n;purr\n", word_per_row=True)
    assert texts(stimuli) == ["Dogs bark", "Cats purr"]
    assert "items.csv:4: this row has no item. Such rows (2 in all) are read apart" in caplog.text


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("item;sentence\n1;Dogs bark.\n2;Cats purr.\n3;Cows low.\n", {"column": "2"}),
        ("Item;Type;Satz\n1;word;Hunde bellen.\n2;sentence;Katzen auch.\n", {}),
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(read, text, layout):
    with pytest.raises(InputError, match=r"columns seem to be: [Ii]tem"):
        read(text, **layout)


def test_a_header_below_a_full_row_gets_a_warning(read, caplog):
    assert texts(read("Author;Me\nitem;sentence\n1;Dogs bark.\n")) == ["Dogs bark."]
    assert "items.csv:2: this row is read as the header" in caplog.text


@pytest.mark.parametrize(
    ("last", "text"), [("Mean,2,", "They Mean"), ("Total,,9", "They"), ("Total,2,9", "They Total")]
)
def test_a_row_that_may_hold_totals_is_named_and_read_if_it_has_a_place(read, caplog, last, text):
    assert texts(read(f"word,zone,note\nThey,1,first\n{last}\n")) == [text]
    assert f"items.csv:3: the row {last.split(',')[0]!r} may hold totals" in caplog.text


@pytest.mark.parametrize("layout", [{"word_per_row": True}, {"group_by": ("item",)}])
@pytest.mark.parametrize("column", ["sentence_id", "Sentence_Number", "sent_idx"])
def test_a_table_s_own_sentence_numbers_hold(read, caplog, column, layout):
    rows = "1,1,the\n1,1,No.\n1,1,Two\n1,1,sank\n1,2,it\n1,2,ate\n2,1,go\n2,1,on"
    stimuli = read(f"item,{column},word\n{rows}", **layout | {"word_per_row": True})
    assert texts(stimuli) == ["the No. Two sank", "it ate", "go on"]
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("cell", ["NA", "Go. Now."])
def test_punctuation_parts_sentences_that_have_no_numbers(read, cell):
    stimuli = read(f"sentence,word\n{cell},Go.\n{cell},Now.", word_per_row=True)
    assert texts(stimuli) == ["Go.", "Now."]


@pytest.mark.parametrize("missing", ["", "NA", "#N/A", "NaN", "."])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("at", range(6))
def test_a_word_with_a_missing_label_stays_in_its_sentence(read, caplog, at, column, missing):
    rows = [[str(1 + n // 3), "1", str(1 + n % 3), word] for n, word in enumerate("abcdef")]
    rows[at][column] = missing
    names = ["Text_ID", "Sentence_Number", "IA_ID", "IA_LABEL"]
    table = "\n".join(map(",".join, [names, *rows]))
    stimuli = read(table, column="IA_LABEL", order_by="IA_ID", word_per_row=True)
    assert texts(stimuli) == ["a b c", "d e f"]
    assert stimuli[at // 3].tokens[at % 3].rows[0][names[column]] == missing
    assert f"items.csv:{at + 2}: this row has no {names[column]}" in caplog.text


def test_an_empty_item_inside_a_text_does_not_end_it(read, caplog):
    assert texts(read("item,word\n1,a\n1,b\n,c\n,d\n1,e\n")) == ["a b c d e"]
    assert "items.csv:4: this row has no item" in caplog.text


@pytest.mark.parametrize(
    ("column", "labels", "message"),
    [
        ("item", "11711", "4: this word is scored on its own"),
        ("item", "111x", "5: this word is scored on its own"),
        ("item", "11211222", "5: item 1 comes back"),
        ("item", "111xx11", "7: item 1 comes back"),
        ("sentence", "11211", "5: sentence 1 comes back"),
        ("sentence", "112211", "6: sentence 1 comes back"),
    ],
)
def test_a_stray_label_is_pointed_out(read, caplog, column, labels, message):
    read("\n".join([f"{column},word", *(f"{label},w{at}" for at, label in enumerate(labels))]))
    assert f"items.csv:{message}" in caplog.text


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("sent_id,word\ndoc 1,a\ndoc 1,No.\ndoc 1,Two\ndoc 2,b", ["a No. Two", "b"]),
        ("item,sentence_nr,word\n1,1,a\n1.0,1.0,b\n1,01,c\n1,10,d", ["a b c", "d"]),
        ("sentence,word\n1.1,a\n1.10,b", ["a", "b"]),
        ("item,SentenceInText,word\n1,1,a\n1,1,b\n1,2,a\n1,2,c", ["a b", "a c"]),
        ("who,item,word\nx,1,a\nx,1,b\nx,2,c\nx,2,d\ny,1,a\ny,1,b", ["a b", "c d", "a b"]),
        ("word_in_sentence,word\n1,We\n2,go.\n1,Come\n2,on.", ["We go.", "Come on."]),
        ("word,tag\nWe,N\ngo.,V\n\nCome,V\non.,P", ["We go.", "Come on."]),
        ("word,tag\n\nWe,N\n\ngo,V\n\non,P", ["We go on"]),
    ],
)
def test_sentences_that_agree_with_the_table_get_no_warning(read, caplog, text, sentences):
    assert texts(read(text, word_per_row=True)) == sentences
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("text", "line", "mark"),
    [
        ("word,tag\na,D\nb,N\n\na,D\nc,N", 5, "the gaps between rows"),
        ("word,tag\na,D\nNo.,N\nTwo,N\n,\nc,N", 4, "the gaps between rows"),
        ("word_in_sentence,word\n1,a\n2,b\n1,a\n2,c", 4, "the column 'word_in_sentence'"),
        ("sent.label,word\nx,a\nx,b\ny,a\ny,c", 4, "the column 'sent.label'"),
        ("WhichSentence,word\n1,a\n1,No.\n1,Two", 4, "the column 'WhichSentence'"),
    ],
)
def test_other_marks_of_sentences_are_not_overruled_in_silence(read, caplog, text, line, mark):
    read(text, word_per_row=True)
    assert f":{line}: sentences end at punctuation, which disagrees here with {mark}" in caplog.text


@pytest.mark.parametrize("limit", [("MOST_LINES", 100), ("MOST_CHARACTERS", 600)])
def test_an_endless_table_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(f"slm.tasks.surprisal.stimuli.{limit[0]}", limit[1])
    with pytest.raises(InputError, match=r":10\d: the table runs past"):
        read("item,word\n" + "1,boat\n" * 200)


def test_a_list_of_single_words_has_no_stray_label(read, caplog):
    assert texts(read("item,word\n1,a\n2,b\n3,c\n")) == ["a", "b", "c"]
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("units", [",,ms", "-,,-", "#,-,[ms]", "(no.),(text),(ms)"])
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("item,sentence,rt", "1,Dogs bark.,5\n2,Cats purr.,NA"),
        ("item,word,zone", "1,Dogs,1\n1,bark.,2\n2,Cats,1\n2,purr.,2"),
    ],
)
def test_a_row_of_units_takes_no_sentence_number(read, caplog, header, rows, units):
    assert texts(read(f"{header}\n{units}\n{rows}")) == ["Dogs bark.", "Cats purr."]
    assert "items.csv:2: this row is read as units" in caplog.text


def test_a_first_row_that_has_text_is_a_stimulus(read, caplog):
    assert texts(read("item,sentence\npractice,Go on.\n1,Dogs bark.")) == ["Go on.", "Dogs bark."]
    assert "items.csv:2: this row has 'practice' above a column of numbers" in caplog.text
