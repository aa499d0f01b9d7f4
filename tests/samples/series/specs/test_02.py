from src.rows import split_row


def test_doubled_quote() -> None:
    assert split_row('"x""y"') == ['x"y']
