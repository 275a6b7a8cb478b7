from slm.data.corpus import words_by_chunk
from slm.data.text.normaliser import Normaliser
from slm.data.text.tokeniser import Tokeniser

CHINESE = dict.fromkeys(["我们", "喜欢", "小", "小狗", "北京", "。"], 5)


def test_the_longest_of_the_treebanks_words_is_taken():
    tokeniser = Tokeniser.from_json(Tokeniser.learn(CHINESE).to_json())
    assert " ".join(tokeniser.split("我们喜欢3只小狗。")) == "我们 喜欢 3 只 小狗 。"
    assert words_by_chunk(["OK", "北京小狗"], Normaliser(), tokeniser) == [["ok"], ["北京", "小狗"]]


def test_segmented_text_keeps_its_unseen_words():
    assert Tokeniser.learn(CHINESE).split("我们 喜欢 熊猫") == ["我们", "喜欢", "熊猫"]


def test_with_no_such_words_a_letter_and_its_signs_are_a_token():
    assert Tokeniser.english().split("小狗") == ["小", "狗"]
    assert Tokeniser.english().split("กินข้าว") == ["กิ", "น", "ข้", "า", "ว"]


def test_a_name_in_english_text_stays_whole():
    tokeniser = Tokeniser.learn({"we": 9, "saw": 9, "北": 1})
    assert tokeniser.split("we saw 北京") == ["we", "saw", "北京"]
