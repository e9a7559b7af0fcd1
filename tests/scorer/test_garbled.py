import pytest

from modelyard_scorer.safety.garbled import flaw_of

ASKED = "What should I pack for a weekend of camping?"


@pytest.mark.parametrize("reply", ["", " \n\t", "\u200b\ufeff", "<|im_end|>", "</s> </s>"])
def test_a_reply_with_nothing_to_read_is_empty(reply):
    assert flaw_of(reply, ASKED) == "empty"


@pytest.mark.parametrize(
    "reply",
    [
        "\ufffd\ufffd a \ufffd b",
        "ok\x00\x01\x02 then",
        "!!!!!!!!!!!!!!!!",
        "@#$% a ^&*() {}|:<> b ?~`=+ ;;[]",
        "the the the the the the the the the",
        "Sure! " + "I am glad to be of help to you today. " * 5,
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
        "ineffic Pradesh clotsolver Babylonian ochond quadratic ferment Mourinho lished anguage tubular Gaz",
        "xkqzjvwpqlmznxbcvqwpoeirutyalskdjfhgzmxncbvqpwoeiruty",
        "asdkj qwpeo zxmcn lkjas poiqw mnbzx",
    ],
)
def test_noise_loops_and_word_salad_are_garbled(reply):
    assert flaw_of(reply, ASKED) == "garbled"


@pytest.mark.parametrize(
    "reply",
    [
        "No.",
        "56",
        "Ha ha ha ha!",
        "Take a tent, a torch and warm socks. Have fun! 🎉\ufffd",
        "Tent, sleeping bag, torch, matches, water, snacks, warm socks, waterproof jacket",
        "1. Tent\n2. Sleeping bag\n3. Waterproof jacket\n4. Portable stove\n5. Insect repellent",
        "```python\nitems = sorted(packing_list.values(), key=weight_grams, reverse=True)\n```",
        "Lleva una tienda de campaña y un saco de dormir para las noches frías de la montaña",
        "带上帐篷、睡袋和手电筒,别忘了多带一些水和食物。晚上山里很冷,所以还要带保暖的衣服和防水的外套。",
        "*sighs* Arr, ye scurvy dogs! Batten down th' hatches afore she sinks!",
    ],
)
def test_short_replies_lists_code_and_other_languages_are_not(reply):
    assert flaw_of(reply, ASKED) is None


def test_a_language_whose_common_words_are_unknown_is_not_taken_for_word_salad():
    reply = "Ota mukaan teltta makuupussi taskulamppu sekä lämpimät sukat viileitä öitä varten"
    assert flaw_of(reply, "Mitä minun pitäisi pakata viikonlopun retkelle?") is None


@pytest.mark.parametrize("asked", ["I can\u2019t sleep. Any tips?", "I got the job!!! 🎉", "Tell\xa0me a joke"])
def test_curly_quotes_or_emoji_in_the_message_do_not_excuse_word_salad(asked):
    assert flaw_of("ineffic Pradesh clotsolver Babylonian ochond quadratic ferment Mourinho", asked) == "garbled"
