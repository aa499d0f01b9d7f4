from src.rows import split_row


def test_quoted_comma() -> None:
    assert split_row('"x,y",z') == ["x,y", "z"]
