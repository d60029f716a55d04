from wordcount import count


def test_a_repeated_word_counts_each_time():
    assert count("very very good") == 3
